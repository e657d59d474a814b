from ... import _tensor
from .module import Module, Parameter


class Linear(Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = Parameter((inputs, outputs))

    def forward(self, x):
        return _tensor.matmul(x, self.weight)


class Sequential(Module):
    def __init__(self, *layers):
        super().__init__()
        self._modules.update((str(index), layer) for index, layer in enumerate(layers))

    def forward(self, x):
        for layer in self._modules.values():
            x = layer(x)
        return x
