#include "plugin/sources/cudnn/cudnn.h"

#include "plugin/core/layers.h"
#include "plugin/sources/cudnn/hooks.h"

#define LIBRARY "libcudnn.so"

/* Descriptors come first, since the hooks after them call their functions. */
static struct vt_interposer interposers[] = {
    {.library = LIBRARY, .hooks = vt_cudnn_descriptor_hooks},
    {.library = LIBRARY, .hooks = vt_cudnn_backend_hooks},
    {.library = LIBRARY, .hooks = vt_cudnn_convolution_hooks},
    {.library = LIBRARY, .hooks = vt_cudnn_reserve_hooks},
};

bool vt_cudnn_attach(void)
{
    bool settled = true;
    for (size_t i = 0; i < VT_COUNT(interposers); i++) {
        enum vt_patch_result result = vt_interpose(&interposers[i]);
        if (result == VT_PATCH_ABSENT)
            return true;
        settled &= result == VT_PATCH_DONE;
    }
    vt_layer_begin(VT_LAYER_CUDNN);
    return settled;
}
