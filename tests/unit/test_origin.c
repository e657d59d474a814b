#include "common/origin.h"
#include "tests/unit/unit.h"

static void expect_all(bool (*is_installed)(const char *), bool expected, const char *const *paths)
{
    for (; *paths; paths++)
        if (is_installed(*paths) != expected)
            fail_msg("%s is taken for %s", *paths, expected ? "the user's" : "installed");
}

UNIT_TEST(binaries_of_python_the_system_and_libraries_are_installed)
{
    static const char *const paths[] = {
        "/opt/conda/bin/python3.12",
        "/home/a/cpython/python",
        "/home/a/pythons/python3.14t",
        "/opt/conda/lib/libpython3.12.so.1.0",
        "/opt/conda/lib/python3.12/config/_extra.so",
        "/home/a/.venv/lib64/python3.9/site-packages/numpy/_core.so",
        "/lib32/libc.so.6",
        "/usr/lib/x86_64-linux-gnu/libc.so.6",
        "/home/a/solver/libcublas.so.12",
        "/home/a/libtorch/lib/libshm.so",
        NULL};
    expect_all(vt_binary_is_installed, true, paths);
}

UNIT_TEST(a_like_name_does_not_take_a_binary_from_the_user)
{
    static const char *const paths[] = {"/home/a/bin/python_bindings.so",
                                        "/home/a/python3/solver",
                                        "/library/solver",
                                        "/home/a/libtorch-examples/build/train",
                                        "/home/a/libcudnn_tests/convolution",
                                        NULL};
    expect_all(vt_binary_is_installed, false, paths);
}

UNIT_TEST(a_source_is_judged_by_its_folder_alone)
{
    static const char *const installed[] = {"/usr/include/c++/12/bits/vector.tcc",
                                            "/usr/local/cuda-13.0/include/cuda_runtime.h",
                                            "/home/a/libtorch/include/ATen/Functions.h", NULL};
    static const char *const users[] = {"/home/a/python3_module.c", "/home/a/libtorch_demo.cpp",
                                        "/home/a/libtorch-examples/train.cpp",
                                        "/home/a/libcufft_wrapper.cu", NULL};
    expect_all(vt_source_is_installed, true, installed);
    expect_all(vt_source_is_installed, false, users);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binaries_of_python_the_system_and_libraries_are_installed),
        cmocka_unit_test(a_like_name_does_not_take_a_binary_from_the_user),
        cmocka_unit_test(a_source_is_judged_by_its_folder_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
