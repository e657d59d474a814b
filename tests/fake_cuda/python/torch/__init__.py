"""The Python side of the fake PyTorch: the files, functions and attributes that the plugin meets in
the real one, over the fake libraries. As there, the GIL is released while an operator runs."""

from . import nn, optim
from ._tensor import Tensor, empty, matmul, randn

__all__ = ["Tensor", "empty", "matmul", "nn", "optim", "randn"]
