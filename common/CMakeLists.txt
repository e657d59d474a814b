file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vt_common STATIC ${sources})
