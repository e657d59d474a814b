"""The functions of tests/fake_cuda/torch/torch.h."""

import ctypes
import os

_library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libtorch_cuda.so"))


def _bind(name, *arguments):
    return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)((f"torch_{name}", _library))


alloc = _bind("alloc", ctypes.c_int64)
free = _bind("free", ctypes.c_int64)
op = _bind("op", ctypes.c_char_p)
tracked_op = _bind("tracked_op", ctypes.c_char_p)
begin_range = _bind("range", ctypes.c_char_p)
end = _bind("end")
run_node = _bind("run_node", ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)


def _data_address(tensor):
    return tensor.address
