"""Programs without PyTorch: python other_frameworks.py jax|cupy|cupy_leak.

The last line is JSON with NVML's figure for this process at the end, in bytes.
"""

import json
import os
import sys
from typing import Any

import pynvml


def jax() -> Any:
    import jax
    import jax.numpy as jnp

    def loss(w: Any, x: Any) -> Any:
        return jax.lax.conv(x, w, (1, 1), "SAME").var()

    w, x = jnp.ones((128, 64, 3, 3)), jnp.ones((32, 64, 56, 56))
    gradient = jax.jit(jax.grad(loss))
    for _ in range(5):
        w = (w - gradient(w, x)).block_until_ready()
    return w


def cupy(leak: bool = False) -> Any:
    import cupy

    kept = []
    for _ in range(20):
        x = cupy.random.rand(4096, 2048, dtype=cupy.float32)
        y = cupy.fft.rfft(x @ x.T)
        kept.append(y if leak else None)
    try:
        cupy.empty(2**40, cupy.uint8)
    except MemoryError:
        pass
    cupy.cuda.Device().synchronize()
    return kept, x, y


if __name__ == "__main__":
    alive = jax() if sys.argv[1] == "jax" else cupy(leak=sys.argv[1] == "cupy_leak")
    pynvml.nvmlInit()
    users = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    print(json.dumps({"process": sum(p.usedGpuMemory for p in users if p.pid == os.getpid())}))
