file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/analysis/cmd/(manual/)?[^/]*$")
add_library(vt_analysis STATIC ${sources})
target_link_libraries(vt_analysis PUBLIC vt_common vt_schema vt_sqlite vt_zlib -l:libsupc++.a)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
vt_embed(vt_analysis vt_sql_trial_allocations "${here}/explain/trial_allocations.sql")
vt_embed(vt_analysis vt_sql_workspace_uses "${here}/workspaces/uses.sql")
vt_embed(vt_analysis vt_sql_plan_kernels "${here}/workspaces/kernels.sql")
file(GLOB styles CONFIGURE_DEPENDS web/assets/*.css)
file(GLOB scripts CONFIGURE_DEPENDS web/assets/*.js)
vt_embed(vt_analysis vt_page_html "${here}/web/assets/page.html")
vt_embed(vt_analysis vt_page_css ${styles})
vt_embed(vt_analysis vt_page_js ${scripts})

file(GLOB commands CONFIGURE_DEPENDS cmd/*.c)
list(FILTER commands EXCLUDE REGEX "/main\\.c$")
add_library(vt_commands OBJECT ${commands})
target_link_libraries(vt_commands PUBLIC vt_analysis)

add_executable(vramtrace cmd/main.c)
target_link_libraries(vramtrace PRIVATE vt_commands)

add_subdirectory(cmd/manual)
