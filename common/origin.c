#include "common/origin.h"

#include <fnmatch.h>
#include <stddef.h>

#include "common/strings.h"

static const char *const installed_paths[] = {
    /* The system and the toolkit. */
    "/usr/lib*", "/lib/*", "/lib32/*", "/lib64/*", "/usr/include/*", "/usr/local/cuda*",
    "/opt/nvidia/*", "*/include/c++/*", "*/include/cuda*", "*/include/crt/*", "*/include/cccl/*",
    "*/include/thrust/*", "*/include/cub/*", "*/targets/*-linux/*",
    /* Python and its packages. */
    "*/site-packages/*", "*/dist-packages/*", "*/lib-dynload/*", "*/lib/python3*/*",
    /* PyTorch's archive for C++. */
    "*/libtorch/include/*", "*/libtorch/lib/*", NULL};

/* The file names of binaries that are never the user's, wherever they were put. */
static const char *const installed_binaries[] = {
    "python",    "python[0-9]*",    "libpython*", "libcuda.so*", "libcudart*",   "libcupti*",
    "libcudnn*", "libcublas*",      "libcufft*",  "libcurand*",  "libcusolver*", "libcusparse*",
    "libnccl*",  "libnvidia-*",     "libtorch*",  "libc10*",     "libstdc++*",   "libgomp*",
    "libffi*",   "libvramtrace.so", NULL};

static const char *const runtime_functions[] = {
    "cuda[A-Z]*", "__cuda*", "libcudart_*", "_ZN6cudart*", "_Z*[0-9]cudaMalloc*", "_start", NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool vt_source_is_installed(const char *path)
{
    return matches_any(installed_paths, path);
}

bool vt_binary_is_installed(const char *path)
{
    return matches_any(installed_paths, path) ||
           matches_any(installed_binaries, vt_file_name(path));
}

bool vt_function_is_runtime(const char *function)
{
    return matches_any(runtime_functions, function);
}
