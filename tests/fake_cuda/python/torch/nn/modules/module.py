from ... import _tensor


class Parameter(_tensor.Tensor):
    pass


class Module:
    def __init__(self):
        self.__dict__.update(_modules={}, _parameters={}, _buffers={})

    def __setattr__(self, name, value):
        if isinstance(value, Module):
            self._modules[name] = value
        elif isinstance(value, Parameter):
            self._parameters[name] = value
        super().__setattr__(name, value)

    def parameters(self):
        below = [weight for child in self._modules.values() for weight in child.parameters()]
        return [*self._parameters.values(), *below]

    def _apply(self):
        for weight in self.parameters():
            moved = _tensor.empty(*weight.shape)
            weight.address, moved.address = moved.address, 0
        return self

    def cuda(self):
        return self._apply()

    def _call_impl(self, *args, **kwargs):
        def inner():  # makes all three arguments cells, as in PyTorch
            return self.forward(*args, **kwargs)

        return inner()

    def _wrapped_call_impl(self, *args, **kwargs):
        return self._call_impl(*args, **kwargs)

    __call__ = _wrapped_call_impl
