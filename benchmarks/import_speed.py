"""Print how fast `import` reads real snapshots that were made long by repeating their history."""

import argparse
import gzip
import json
import lzma
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Callable

ROOT = Path(__file__).resolve().parent.parent
TARGET_MB_PER_SECOND = 50
ROUNDS = 3


def as_json(data: Any) -> bytes:
    return json.dumps(data).encode()


# What the snapshot holds, its fixture, how it is saved, and whether it is gzipped.
CASES: list[tuple[str, str, Callable[[Any], bytes], bool]] = [
    ("no stacks", "unet-b16", pickle.dumps, False),
    ("Python stacks", "started-after-warm-up", pickle.dumps, False),
    ("Python and C++ stacks", "native-frames", pickle.dumps, False),
    ("Python stacks, gzipped", "started-after-warm-up", pickle.dumps, True),
    ("Python stacks, JSON", "started-after-warm-up", as_json, False),
]


def lengthened(data: Any, rounds: int) -> Any:
    """Repeats each allocation that the history also frees. Frames are shared, as in PyTorch."""
    trace = data["device_traces"][0]
    live: dict[int, int] = {}
    left_out = set()
    for index, entry in enumerate(trace):
        if entry["action"] == "alloc":
            live[entry["addr"]] = index
        elif not entry["action"].startswith("free") or entry["addr"] not in live:
            left_out.add(index)
        elif entry["action"] == "free_completed":
            del live[entry["addr"]]
    left_out.update(live.values())
    loop = [entry for index, entry in enumerate(trace) if index not in left_out]
    span = trace[-1]["time_us"] - trace[0]["time_us"]
    entries = []
    for number in range(rounds):
        for entry in loop:
            entries.append({**entry, "time_us": entry["time_us"] + number * span})
            if "frames" in entry:
                entries[-1]["frames"] = list(entry["frames"])
    return {**data, "device_traces": [entries], "external_annotations": []}


def write_case(path: Path, case: int, megabytes: int) -> int:
    """Returns the size before compression."""
    _, name, dumps, packed = CASES[case]
    source = ROOT / "tests/fixtures/snapshots" / f"{name}.pickle.xz"
    data = pickle.loads(lzma.decompress(source.read_bytes()))
    each = len(dumps(lengthened(data, 2))) - len(dumps(lengthened(data, 1)))
    contents = dumps(lengthened(data, megabytes * 10**6 // each + 1))
    path.write_bytes(gzip.compress(contents, 1) if packed else contents)
    return len(contents)


def cost(binary: Path, source: Path) -> tuple[float, int]:
    """CPU seconds, and the most resident bytes."""
    target = source.with_suffix(".db")
    command = [str(word) for word in (binary, "import", source, "-o", target)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    target.unlink()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/vramtrace")
    parser.add_argument("--megabytes", type=int, default=100)
    options = parser.parse_args()
    print("| Snapshot | MB | MB a second | Host memory, MB |\n|---|---|---|---|")
    speeds = []
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "snapshot"
        for case, (label, *_) in enumerate(CASES):
            # In a child: a large parent would count in the resident size of what it starts.
            with ProcessPoolExecutor(1) as pool:
                size = pool.submit(write_case, source, case, options.megabytes).result() / 1e6
            seconds, memory = min(cost(options.binary, source) for _ in range(ROUNDS))
            speeds.append(size / seconds)
            print(f"| {label} | {size:.0f} | {speeds[-1]:.0f} | {memory / 1e6:.0f} |", flush=True)
    return int(min(speeds) < TARGET_MB_PER_SECOND)


if __name__ == "__main__":
    sys.exit(main())
