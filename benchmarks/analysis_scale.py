"""Time `report` and `explain` on very long recordings, and `report` on many ranks, on two cores.

Usage: analysis_scale.py [--vramtrace PATH] SOURCE.db
SOURCE.db is a real recording of three steps or more. The exit status is 1 if a target is missed.
"""

import argparse
import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from long_recording import write_long_recording

EVENTS = 10_000_000
RANKS = 512
ROUNDS = 3


def timed(command: list[str | Path], cache: Path) -> tuple[float, float]:
    """Seconds, and the most MiB of resident memory."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command,
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def uncached(command: list[str | Path], cache: Path) -> tuple[float, float]:
    """The median of several, each with an empty cache."""
    results = []
    for _ in range(ROUNDS):
        shutil.rmtree(cache, ignore_errors=True)
        results.append(timed(command, cache))
    return sorted(results)[ROUNDS // 2]


def write_job(source: Path, folder: Path) -> None:
    folder.mkdir()
    for rank in range(RANKS):
        copy = shutil.copyfile(source, folder / f"rank-{rank}.db")
        with contextlib.closing(sqlite3.connect(copy)) as db, db:
            db.execute("UPDATE process SET rank = ?, host = ?", (rank, f"node{rank // 8}"))
            db.execute("UPDATE device SET uuid = ?", (f"GPU-{rank}",))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--vramtrace", default=Path(__file__).parent.parent / "build/bin/vramtrace")
    arguments = parser.parse_args()
    vramtrace = arguments.vramtrace
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        short, long, job, cache = (
            Path(scratch, n) for n in ("short.db", "long.db", "job", "cache")
        )
        write_long_recording(arguments.source, short, EVENTS // 10)
        write_long_recording(arguments.source, long, EVENTS)
        write_job(arguments.source, job)
        tenth, _ = uncached([vramtrace, "report", short], cache)
        whole, mib = uncached([vramtrace, "report", long], cache)
        again, _ = timed([vramtrace, "report", long], cache)
        ranks, _ = uncached([vramtrace, "report", job], cache)
        pair, _ = uncached([vramtrace, "explain", short, long], cache)
    rows = [
        ("10 million events, seconds", whole, 10),
        ("The same, MiB of memory", mib, 1024),
        ("The same again, seconds", again, 1),
        ("The time for 10 million over that for 1 million", whole / tenth, 12),
        (f"{RANKS} ranks, seconds", ranks, 30),
    ]
    print("| `report` on | Measured | Target |\n|---|---|---|")
    for name, value, most in rows:
        print(f"| {name} | {value:.3g} | at most {most:,} |")
    print(f"\n`explain` on the runs of 1 million and 10 million events: {pair:.3g} s")
    return int(any(value > most for _, value, most in rows))


if __name__ == "__main__":
    sys.exit(main())
