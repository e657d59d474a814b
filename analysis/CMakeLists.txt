file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/analysis/cmd/[^/]*$")
add_library(vt_analysis STATIC ${sources})
target_link_libraries(vt_analysis PUBLIC vt_common vt_schema vt_sqlite vt_zlib -l:libsupc++.a)

file(GLOB commands CONFIGURE_DEPENDS cmd/*.c)
add_executable(vramtrace ${commands})
target_link_libraries(vramtrace PRIVATE vt_analysis)
