#!/usr/bin/env python3
"""What the plugin's hooks and its writer cost for each call, measured on the fake driver.

Usage: benchmarks/hooks.py [BUILD], where BUILD was configured with -DVT_TESTS=ON.

Each case runs without the plugin and in each mode, in alternating rounds. The figures are CPU time
in nanoseconds above the run without it, as the median of the rounds: first on the calling thread,
which the job feels, and then on the plugin's own threads. The real CUPTI's cost is not in them.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MODES = ["default", "full", "minimal"]
ROUNDS = 9
# The pause after each burst lets the writer keep up, as a GPU would. Warming up ends the detail
# that the default mode takes at first.
WARM_UP, BURSTS, CALLS = 60, 50, 2000

HOST = """load "libtorch_cuda.so"; load "libnvtx_client.so"; torch_alloc 1K
repeat {warm_up} {{; {burst}; }}
t = thread_cpu_ns; print "thread" t; t = process_cpu_ns; print "process" t
repeat {bursts} {{; {burst}; }}
t = thread_cpu_ns; print "thread" t; t = process_cpu_ns; print "process" t
"""
BURST = """repeat {calls} {{; {call}; }}
    torch_range "Optimizer.step#SGD.step"; torch_end; usleep 2000"""

PYTHON = """import json, time, torch
def burst(depth):
    if depth:
        return burst(depth - 1)
    for _ in range({calls}):
        torch._C.free(torch._C.alloc(4096))
    time.sleep(0.002)
for count in {warm_up}, {bursts}:
    for _ in range(count):
        burst(28)
    print(json.dumps(dict(name="thread", value=time.thread_time_ns())))
    print(json.dumps(dict(name="process", value=time.process_time_ns())))
"""

CASES = {
    "allocate and free a block": "a = torch_alloc 4K; torch_free a",
    "the same under 30 Python frames": None,
    "run an operator": 'torch_tracked_op "aten::add"; torch_end',
    "run a backward node": 'torch_backward_node "AddBackward0" 1; torch_end',
    "launch a kernel": 'torch_launch "kernel"',
    "convolve, with a workspace": "conv 8 16 32 0 0",
    "push and pop an NVTX range": 'nvtx_push "range"; nvtx_pop',
}


def measure(build: Path, call: "str | None", mode: "str | None") -> tuple[float, float]:
    """Nanoseconds for each call on the calling thread, and on all others."""
    fakes = build / "fake_cuda"
    sizes = {"warm_up": WARM_UP, "bursts": BURSTS, "calls": CALLS}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "scenario"
        burst = BURST.format(call=call, **sizes)
        script.write_text((HOST if call else PYTHON).format(burst=burst, **sizes))
        env = {"PYTHONPATH": f"{fakes}/site-packages", "LD_LIBRARY_PATH": f"{fakes}/lib"}
        if mode:
            plugin = f"{build}/lib/libvramtrace.so"
            env.update(CUDA_INJECTION64_PATH=plugin, NVTX_INJECTION64_PATH=plugin)
        printed = subprocess.check_output(
            [fakes / "fake_host" if call else sys.executable, script],
            env={**env, "VRAMTRACE_OUT": folder, "VRAMTRACE_MODE": mode or ""},
        )
    thread, process, thread_end, process_end = (
        json.loads(line)["value"] / (BURSTS * CALLS) for line in printed.splitlines()
    )
    return thread_end - thread, (process_end - process) - (thread_end - thread)


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
    if not os.access(build / "fake_cuda" / "fake_host", os.X_OK):
        sys.exit(__doc__)
    print(f"| Call | {' | '.join(MODES)} |\n|---|{'---|' * len(MODES)}")
    for name, call in CASES.items():
        rounds = [{m: measure(build, call, m) for m in [None, *MODES]} for _ in range(ROUNDS)]
        cells = [
            " + ".join(
                f"{statistics.median(r[mode][part] - r[None][part] for r in rounds):.0f}"
                for part in (0, 1)
            )
            for mode in MODES
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
