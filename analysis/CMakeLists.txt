file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/analysis/cmd/(manual/)?[^/]*$")
add_library(vt_analysis STATIC ${sources})
target_link_libraries(vt_analysis PUBLIC vt_common vt_schema vt_sqlite vt_zlib -l:libsupc++.a)

file(GLOB commands CONFIGURE_DEPENDS cmd/*.c)
list(FILTER commands EXCLUDE REGEX "/main\\.c$")
add_library(vt_commands OBJECT ${commands})
target_link_libraries(vt_commands PUBLIC vt_analysis)

add_executable(vramtrace cmd/main.c)
target_link_libraries(vramtrace PRIVATE vt_commands)

add_subdirectory(cmd/manual)
