# vt_embed(TARGET SYMBOL FILE...) compiles the files' joined text into TARGET as the
# NUL-terminated array `const char SYMBOL[]`. This file is also the script that generates it.
if(CMAKE_SCRIPT_MODE_FILE)
    string(REPLACE "|" ";" inputs "${INPUTS}")
    set(bytes "")
    foreach(input IN LISTS inputs)
        file(READ "${input}" hex HEX)
        string(APPEND bytes "${hex}0a")
    endforeach()
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    file(WRITE "${OUTPUT}" "const char ${SYMBOL}[] = \"${bytes}\";\n")
    return()
endif()

function(vt_embed target symbol)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c")
    string(REPLACE ";" "|" inputs "${ARGN}")
    add_custom_command(
        OUTPUT "${output}"
        COMMAND "${CMAKE_COMMAND}" "-DSYMBOL=${symbol}" "-DOUTPUT=${output}" "-DINPUTS=${inputs}"
                -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        VERBATIM)
    target_sources(${target} PRIVATE "${output}")
endfunction()
