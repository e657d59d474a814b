from .. import _C


def backward(tensor):
    while tensor.node:
        (sequence, earlier, weight), tensor.node = tensor.node, None
        address = _C.run_node(b"MmBackward0", sequence, weight.nbytes)
        weight.grad = type(tensor)(weight.shape, address)
        tensor = earlier
