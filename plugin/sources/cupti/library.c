#include "plugin/sources/cupti/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/size.h"
#include "plugin/core/config.h"
#include "plugin/hooks/objects.h"

static const char *const wheel_folders[] = {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib"};
static const char *const toolkit_folders[] = {"lib64", "extras/CUPTI/lib64", "lib"};

static bool open_file(const char *path)
{
    bool opened = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    dlerror(); /* the host must not find our error there */
    return opened;
}

static bool open_below(const char *root, const char *const *folders, size_t count, const char *name)
{
    for (size_t i = 0; root && *root && i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%s", root, folders[i], name);
        if (open_file(path))
            return true;
    }
    return false;
}

static bool copy_packages_folder(const struct vt_object *object, void *folder)
{
    static const char marker[] = "-packages/";
    const char *at = strstr(object->path, marker);
    if (at)
        snprintf(folder, PATH_MAX, "%.*s", (int)(at - object->path + strlen(marker) - 1),
                 object->path);
    return at;
}

static bool open_in_environment(const char *prefix, const char *name)
{
    if (!prefix)
        return false;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/lib/python3*/site-packages", prefix);
    glob_t found = {0};
    bool opened = glob(pattern, 0, NULL, &found) == 0 &&
                  open_below(found.gl_pathv[0], wheel_folders, VT_COUNT(wheel_folders), name);
    globfree(&found);
    return opened;
}

static bool open_from_python(const char *name)
{
    char packages[PATH_MAX] = "";
    vt_objects_each(copy_packages_folder, packages);
    return open_below(packages, wheel_folders, VT_COUNT(wheel_folders), name) ||
           open_in_environment(getenv("VIRTUAL_ENV"), name) ||
           open_in_environment(getenv("CONDA_PREFIX"), name);
}

static bool open_from_toolkit(const char *name)
{
    const char *roots[] = {getenv("CONDA_PREFIX"), getenv("CUDA_HOME"), getenv("CUDA_PATH"),
                           "/usr/local/cuda"};
    bool opened = open_file(name);
    for (size_t i = 0; !opened && i < VT_COUNT(roots); i++)
        opened = open_below(roots[i], toolkit_folders, VT_COUNT(toolkit_folders), name);
    return opened;
}

bool vt_cupti_load(int cuda_version)
{
    struct vt_object mapped;
    if (vt_object_named("libcupti.so", &mapped))
        return true;
    if (*vt_config.cupti)
        return open_file(vt_config.cupti);

    /* A driver accepts an older CUPTI, but not a newer one. */
    bool prefer_12 = cuda_version < 13000 || vt_object_named("libcudart.so.12", &mapped);
    const char *first = prefer_12 ? "libcupti.so.12" : "libcupti.so.13";
    const char *second = prefer_12 ? "libcupti.so.13" : "libcupti.so.12";
    return open_from_python(first) || open_from_python(second) || open_from_toolkit(first) ||
           open_from_toolkit(second);
}
