#include "common/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/size.h"

static const char *const wheel_folders[] = {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib", NULL};
static const char *const toolkit_folders[] = {"lib64", "extras/CUPTI/lib64", "lib", NULL};

void *vt_cupti_open(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    dlerror();
    return library;
}

static void *open_below(const char *root, const char *const *folders, const char *name)
{
    void *library = NULL;
    for (; root && *root && *folders && !library; folders++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%s", root, *folders, name);
        library = vt_cupti_open(path);
    }
    return library;
}

static void *open_in_environment(const char *prefix, const char *name)
{
    if (!prefix || !*prefix)
        return NULL;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/lib/python3*/*-packages", prefix);
    glob_t found = {0};
    void *library = NULL;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !library; i++)
            library = open_below(found.gl_pathv[i], wheel_folders, name);
    globfree(&found);
    return library;
}

static void *open_from_wheels(const struct vt_cupti_search *search, const char *name)
{
    char own[PATH_MAX];
    snprintf(own, sizeof own, "%s", search->plugin ?: "");
    for (int level = 0; level < 2; level++)
        *(strrchr(own, '/') ?: own) = '\0';
    const char *prefixes[] = {getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"), own};
    void *library = open_below(search->packages, wheel_folders, name);
    for (size_t i = 0; i < VT_COUNT(prefixes) && !library; i++)
        library = open_in_environment(prefixes[i], name);
    return library;
}

static void *open_from_toolkit(const char *name)
{
    const char *roots[] = {getenv("CONDA_PREFIX"), getenv("CUDA_HOME"), getenv("CUDA_PATH"),
                           "/usr/local/cuda"};
    void *library = vt_cupti_open(name);
    for (size_t i = 0; i < VT_COUNT(roots) && !library; i++)
        library = open_below(roots[i], toolkit_folders, name);
    return library;
}

void *vt_cupti_search(const struct vt_cupti_search *search)
{
    const char *first = search->prefer_12 ? "libcupti.so.12" : "libcupti.so.13";
    const char *second = search->prefer_12 ? "libcupti.so.13" : "libcupti.so.12";
    void *library = open_from_wheels(search, first) ?: open_from_wheels(search, second);
    return library ?: open_from_toolkit(first) ?: open_from_toolkit(second);
}
