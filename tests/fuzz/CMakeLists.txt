# Every test build compiles the fuzzer; run.sh's build also links it with libFuzzer.
add_library(vt_import_fuzzer OBJECT import_fuzzer.c)
target_link_libraries(vt_import_fuzzer PUBLIC vt_analysis)
if(VT_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(import_fuzzer)
    target_link_libraries(import_fuzzer PRIVATE vt_import_fuzzer)
    target_link_options(import_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
