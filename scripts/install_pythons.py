"""Installs the CPython versions that the plugin's frame walker is tested against.

Usage: install_pythons.py FOLDER. Each becomes FOLDER/NAME/bin/python. They come from conda-forge,
through conda's own library, so that the machine needs neither conda nor a compiler for them.
"""

import asyncio
import sys
from pathlib import Path

import rattler

# The last two must give no frames: a free-threaded build, and a version newer than the plugin.
NAMES = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]


async def install(name: str, prefix: Path) -> None:
    version = name.rstrip("t")
    abi = "*_cp" + name.replace(".", "")
    records = await rattler.solve(
        ["conda-forge"],
        [f"python {version}.*", f"python_abi {version}.* {abi}"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


async def install_missing(folder: Path) -> None:
    for name in NAMES:
        done = folder / name / "installed"
        if not done.exists():
            print(f"setup: installing Python {name} into {folder}", file=sys.stderr)
            await install(name, done.parent)
            done.touch()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(install_missing(Path(sys.argv[1]).resolve()))
