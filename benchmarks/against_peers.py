"""Time examples/workloads/overhead.py under vramtrace, under PyTorch's own tools, and alone.

Needs a GPU, PyTorch and torchvision, and `vramtrace` on the PATH. In each round every variant gets
a fresh process. They warm up together, then run one at a time, in rotating order, on four cores.
A figure is the median of the rounds' ratios to no tool, with their quartiles.
"""

import argparse
import ctypes
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples" / "workloads"))
import overhead as workloads  # noqa: E402
import torch  # noqa: E402

MODES = ["default", "minimal", "full"]
PEERS = ["snapshot-python", "torch-profiler"]
CORES = set(sorted(os.sched_getaffinity(0))[-4:])
Result = dict[str, Any]


def fork(variables: dict[str, str], work: Callable[[], None], orderly: bool) -> int:
    """PyTorch is imported once, here, and CUDA starts only in the child."""
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        os.environ.update(variables)
        work()
        # The plugin closes its file in C's exit. Python's own clean-up belongs to the parent.
        (ctypes.CDLL(None).exit if orderly else os._exit)(0)
    return pid


def measure_when_told(variant: str, parent: Connection) -> None:
    start_peer = workloads.PEERS[variant if variant in PEERS else "none"]

    def wait_for_turn() -> None:
        parent.send("warm")
        parent.recv()
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), CORES)
        start_peer()

    workloads.PEERS["in turn"] = wait_for_turn
    parent.send(workloads.measure("in turn"))
    parent.recv()


def disk_for_each_allocation(folder: Path) -> float:
    (path,) = folder.glob("*.db")
    query = "SELECT allocations, dropped_events FROM processes"
    allocations, dropped = sqlite3.connect(path).execute(query).fetchone()
    assert dropped == 0, f"{dropped} events were dropped"
    return float(path.stat().st_size / allocations)


def variables_for(variant: str, plugin: dict[str, str], folder: Path) -> dict[str, str]:
    own = {"VRAMTRACE_MODE": variant, "VRAMTRACE_OUT": str(folder / variant)}
    return {**plugin, **own} if variant in MODES else {}


def run_round(order: list[str], plugin: dict[str, str], folder: Path) -> dict[str, Result]:
    children = {}
    for variant in order:
        ours, theirs = Pipe()
        pid = fork(
            variables_for(variant, plugin, folder),
            lambda: measure_when_told(variant, theirs),  # noqa: B023
            orderly=variant not in PEERS,
        )
        theirs.close()
        children[variant] = pid, ours
    for _, pipe in children.values():
        pipe.recv()
    results = {}
    for variant, (_, pipe) in children.items():
        pipe.send("go")
        results[variant] = pipe.recv()
    for _, pipe in children.values():
        pipe.send("end")
    for variant, (pid, _) in children.items():
        results[variant]["host_mib"] = os.wait4(pid, 0)[2].ru_maxrss / 1024
        if variant in MODES:
            results[variant]["disk"] = disk_for_each_allocation(folder / variant)
    return results


def start_and_exit(variables: dict[str, str]) -> float:
    started = time.perf_counter()
    os.waitpid(fork(variables, lambda: torch.ones(1, device="cuda").item(), orderly=True), 0)
    return time.perf_counter() - started


def launcher_seconds(folder: Path) -> float:
    """What `vramtrace run` adds after the program ends: symbols, and the summary."""
    program = "import torch; torch.nn.Linear(8, 8).cuda()(torch.ones(8, device='cuda'))"
    command = ["vramtrace", "run", "-o", str(folder), "--", "sh", "-c", '"$@"; date +%s.%N', "sh"]
    ended = subprocess.check_output(
        [*command, sys.executable, "-c", program], stderr=subprocess.DEVNULL
    )
    return time.time() - float(ended)


def spread(values: list[float], digits: int) -> str:
    low, median, high = statistics.quantiles(values, method="inclusive")
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def print_table(rounds: list[dict[str, Result]], variants: list[str]) -> None:
    names = ["tiny", "resnet50_b8", "resnet50_b128"]
    print(
        "| Tool |", " | ".join(names), "| Host memory, MiB more | Disk, bytes for each allocation |"
    )
    print("|---" * 6 + "|")
    print(
        "| none, ms |",
        " | ".join(spread([r["none"][n] for r in rounds], 1) for n in names),
        "| | |",
    )
    for tool in variants:
        cells = [spread([r[tool][n] / r["none"][n] for r in rounds], 3) for n in names]
        # The peers skip C's exit, which pages in libraries, so their peaks do not compare.
        host = [r[tool]["host_mib"] - r["none"]["host_mib"] for r in rounds]
        cells.append(spread(host, 0) if tool in MODES else "")
        cells.append(f"{rounds[-1][tool]['disk']:.0f}" if tool in MODES else "")
        print(f"| {tool} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--variants", nargs="+", choices=MODES + PEERS, default=MODES + PEERS)
    args = parser.parse_args()
    plugin = json.loads(subprocess.check_output(["vramtrace", "doctor", "--env", "--json"]))
    everyone = ["none", *args.variants]
    rounds, start_ups = [], []
    for number in range(args.rounds):
        turn = number % len(everyone)
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(run_round(everyone[turn:] + everyone[:turn], plugin, Path(folder)))
            recorded = variables_for("default", plugin, Path(folder) / "start")
            sign = 1 if number % 2 else -1
            first, second = (start_and_exit(variables) for variables in [recorded, {}][::sign])
            start_ups.append(sign * (first - second))
        print(json.dumps(rounds[-1]), file=sys.stderr, flush=True)
    print_table(rounds, args.variants)
    print("Start-up and exit, seconds more:", spread(start_ups, 3))
    with tempfile.TemporaryDirectory() as folder:
        print(f"The launcher, after the program ends: {launcher_seconds(Path(folder)):.3f} s")


if __name__ == "__main__":
    main()
