#include "analysis/symbols/libdw.h"

#include <dlfcn.h>
#include <stdbool.h>

static bool load(struct vt_libdw *dw)
{
    void *library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) (dw->name = dlsym(library, "dwarf_" #name))
    return library && FIND(begin) && FIND(end) && FIND(get_units) && FIND(haspc) && FIND(tag) &&
           FIND(getscopes) && FIND(getscopes_die) && FIND(attr_integrate) && FIND(formstring) &&
           FIND(formudata) && FIND(getsrc_die) && FIND(linesrc) && FIND(lineno) &&
           FIND(getsrcfiles) && FIND(filesrc);
}

const struct vt_libdw *vt_libdw(void)
{
    static struct vt_libdw dw;
    static bool loaded;
    loaded = loaded || load(&dw);
    return loaded ? &dw : NULL;
}
