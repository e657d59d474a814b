# A build-time tool writes the man page, bash completion and command reference from the table of
# verbs. `cmake --build build --target command-docs` brings docs/commands.md up to date.
add_executable(vt_manual main.c man.c markdown.c completion.c)
vt_embed(vt_manual vt_completion_script "${CMAKE_CURRENT_SOURCE_DIR}/completion.sh")
target_link_libraries(vt_manual PRIVATE vt_commands)
set_target_properties(vt_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

set(man "${PROJECT_BINARY_DIR}/share/man/man1")
set(completions "${PROJECT_BINARY_DIR}/share/bash-completion/completions")
set(outputs "${man}/vramtrace.1" "${completions}/vramtrace" "${PROJECT_BINARY_DIR}/commands.md")
add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${man}" "${completions}"
    COMMAND vt_manual ${outputs}
    DEPENDS vt_manual
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${outputs})

add_custom_target(command-docs
    COMMAND "${CMAKE_COMMAND}" -E copy "${PROJECT_BINARY_DIR}/commands.md" "${PROJECT_SOURCE_DIR}/docs"
    VERBATIM)
add_dependencies(command-docs manual)
