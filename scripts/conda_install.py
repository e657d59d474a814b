"""Installs packages from conda-forge into a new folder, on a machine that need not have conda.

Usage: conda_install.py FOLDER SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
