#include "analysis/doctor/machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "analysis/base/text.h"
#include "analysis/launch/environment.h"
#include "analysis/symbols/addr2line.h"
#include "analysis/symbols/libdw.h"

bool vt_check_plugin(struct vt_checks *checks)
{
    VT_AUTO_FREE char *path = NULL;
    struct vt_error *error = vt_plugin_find(&path);
    if (error) {
        vt_check_add(checks, "plugin", VT_CHECK_FAILED, "Or install vramtrace again.", "%s",
                     error->message);
        vt_error_destroy(error);
        return false;
    }
    /* The driver says nothing when it cannot load the plugin. */
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin || !dlsym(plugin, "InitializeInjection")) {
        vt_check_add(checks, "plugin", VT_CHECK_FAILED,
                     "Install the wheel or the tarball, on a filesystem that allows programs.",
                     "%s", dlerror());
        return false;
    }
    vt_check_add(checks, "plugin", VT_CHECK_OK, NULL, "%s", path);
    return true;
}

void vt_check_injection(struct vt_checks *checks)
{
    VT_AUTO_FREE char *clash = vt_environment_clash();
    if (clash)
        vt_check_add(checks, "injection", VT_CHECK_WARNING,
                     "Record outside the other tool, or unset the variable.", "%s", clash);
    else
        vt_check_add(checks, "injection", VT_CHECK_OK, NULL, "no other tool is injected");
}

void vt_check_folder(struct vt_checks *checks, const char *folder)
{
    /* Asking must not create the folder, so its nearest existing parent answers for it. */
    VT_AUTO_FREE char *copy = vt_strdup(folder);
    char *nearest = copy;
    while (access(nearest, F_OK) != 0 && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    VT_AUTO_FREE char *inside = vt_format("%s/.", nearest);
    struct statvfs disk;
    if (access(inside, W_OK | X_OK) != 0 || statvfs(inside, &disk) != 0) {
        vt_check_add(checks, "folder", VT_CHECK_FAILED,
                     "Choose another folder with -o, or set VRAMTRACE_OUT.",
                     "cannot write to %s: %s", folder, strerror(errno));
        return;
    }
    int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize);
    bool tight = room < VT_GIB;
    vt_check_add(checks, "folder", tight ? VT_CHECK_WARNING : VT_CHECK_OK,
                 tight ? "A long run takes up to 1 GiB for each process. Make room, lower "
                         "--max-size, or choose another folder with -o."
                       : NULL,
                 "%s can be written, with %s free", folder, vt_size(room).text);
}

void vt_check_symbols(struct vt_checks *checks)
{
    if (vt_libdw())
        vt_check_add(checks, "symbols", VT_CHECK_OK, NULL, "libdw gives C and C++ source lines");
    else if (vt_addr2line_works())
        vt_check_add(checks, "symbols", VT_CHECK_OK, NULL,
                     "addr2line gives C and C++ source lines");
    else
        vt_check_add(checks, "symbols", VT_CHECK_SKIPPED,
                     "Python programs lose nothing. For C and C++, install libdw1 or binutils.",
                     "no libdw or addr2line, so native stacks name functions but no lines");
}
