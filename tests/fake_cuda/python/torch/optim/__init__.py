from .. import _C, _tensor


class SGD:
    def __init__(self, weights):
        self.weights, self.momenta = weights, None

    def step(self):
        _C.begin_range(b"Optimizer.step#SGD.step")
        self.momenta = self.momenta or [_tensor.empty(*weight.shape) for weight in self.weights]
        _C.end()
