"""Measure the HTML report of a very long recording: its size, and how soon Chromium shows it.

Usage: page_size.py [--events N] [--vramtrace PATH] SOURCE.db
SOURCE.db is a real recording of three steps or more; one of them is repeated. Needs Playwright.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from long_recording import write_long_recording
from playwright.sync_api import sync_playwright

MOST_BYTES = 5_000_000
MOST_SECONDS = 2.0
ROUNDS = 5

# Resolves, with the time since navigation began, once the timeline has been painted.
PAINTED = """() => new Promise((resolve) => {
    const look = () => document.querySelector("#plot svg")
        ? requestAnimationFrame(() => resolve(performance.now() / 1000))
        : requestAnimationFrame(look);
    look();
})"""


def seconds_to_open(page_path: Path) -> list[float]:
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            page = browser.new_page()
            page.goto(page_path.as_uri(), wait_until="commit")
            times.append(float(page.evaluate(PAINTED)))
            page.close()
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--vramtrace", default=Path(__file__).parent.parent / "build/bin/vramtrace")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recording, page = Path(folder, "long.db"), Path(folder, "long.html")
        events = write_long_recording(arguments.source, recording, arguments.events)
        start = time.perf_counter()
        subprocess.run(
            [arguments.vramtrace, "report", recording, "--html", page],
            env={**os.environ, "XDG_CACHE_HOME": folder},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        print(f"{events:,} events: report and page written in {time.perf_counter() - start:.1f} s")
        size, times = page.stat().st_size, seconds_to_open(page)
    print(f"size   {size / 1e6:.2f} MB (target: under {MOST_BYTES / 1e6:.0f})")
    print(
        f"opens  {statistics.median(times):.2f} s, the median of {ROUNDS}; slowest "
        f"{max(times):.2f} s (target: under {MOST_SECONDS:.0f})"
    )
    return 0 if size < MOST_BYTES and statistics.median(times) < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
