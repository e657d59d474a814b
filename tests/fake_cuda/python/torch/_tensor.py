"""Tensors of floats with two dimensions, and three operators."""

from . import _C, autograd


class Tensor:
    def __init__(self, shape, address=0):
        self.shape, self.address, self.grad, self.node = shape, address, None, None

    def __del__(self, free=_C.free):
        free(self.address)

    @property
    def nbytes(self):
        return 4 * self.shape[0] * self.shape[1]

    def backward(self):
        autograd.backward(self)


def _run(begin, name, shape):
    result = Tensor(shape)
    _C.alloc(0)  # starts CUDA, as PyTorch does before an operator
    sequence = begin(name)
    result.address = _C.alloc(result.nbytes)
    _C.end()
    return result, sequence


def empty(*shape):
    return _run(_C.op, b"aten::empty", shape)[0]


def randn(*shape):
    return _run(_C.op, b"aten::randn", shape)[0]


def matmul(x, weight):
    result, sequence = _run(_C.tracked_op, b"aten::mm", (x.shape[0], weight.shape[1]))
    result.node = sequence, x, weight
    return result
