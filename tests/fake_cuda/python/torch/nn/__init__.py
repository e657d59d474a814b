from .modules.layers import Linear, Sequential
from .modules.module import Module

__all__ = ["Linear", "Module", "Sequential"]
