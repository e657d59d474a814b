/* What a Python stack says about the memory allocated under it. Pure functions. */
#ifndef VT_COMMON_FRAMES_H
#define VT_COMMON_FRAMES_H

#include <stdbool.h>

/* Facts that a stack takes from any of its frames; combine them with |. */
enum vt_frame_hint {
    VT_HINT_MODULE_CALL = 1 << 0, /* inside a module's forward */
    VT_HINT_WEIGHTS = 1 << 1,     /* building, moving or loading a module */
    VT_HINT_OPTIMIZER = 1 << 2,   /* inside torch.optim */
    VT_HINT_BACKWARD = 1 << 3,    /* inside backward() or autograd.grad() */
    VT_HINT_BUCKETS = 1 << 4,     /* DistributedDataParallel setting up its gradient buckets */
};

unsigned vt_frame_hints(const char *file, const char *function);

/* How well a file serves as "the user's line". Show the innermost frame of the highest rank. */
enum vt_frame_rank {
    VT_FRAME_RUNTIME, /* PyTorch, Python's own library, or generated code */
    VT_FRAME_PACKAGE, /* another installed package */
    VT_FRAME_USER,    /* everything else, REPL input and notebook cells included */
};

enum vt_frame_rank vt_frame_rank(const char *file);

/* Whether an operator makes or uploads data, as aten::randn and aten::to do. */
bool vt_op_makes_input(const char *op);

#endif
