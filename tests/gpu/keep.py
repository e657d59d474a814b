"""Copies recordings among the fixtures: keep.py FOLDER [PATTERN...].

FOLDER is what run.sh recorded into. The paths of its machine are replaced; no figure changes.
"""

import contextlib
import fnmatch
import lzma
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

KEPT = Path(__file__).resolve().parents[1] / "fixtures" / "recordings"
TOO_LARGE = {"long_run"}
REPLACEMENTS = [
    (r"/[^\s\"]*/programs\b", "/home/user/workloads"),
    (r"/[^\s\"]*/(?=lib/python3[\d.]*/site-packages|bin/(python|torchrun))", "/home/user/env/"),
    (r"/[^\s\"]*/torchinductor_\w+", "/home/user/.cache/torchinductor"),
    (r"/[^\s\"]*/(?=libvramtrace\.so)", "/home/user/env/lib/"),
]
TEXTS = {
    "process": ["command", "directory"],
    "setting": ["value"],
    "frame": ["file", "binary"],
    "card_process": ["name"],
    "coverage": ["note"],
}


def scrub(text, recorded_in):
    for pattern, replacement in REPLACEMENTS:
        text = text and re.sub(pattern, replacement, text)
    return text and text.replace(f"{recorded_in}/", "")


def keep_database(source, target, recorded_in):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(source, Path(folder) / "copy.db")
        with contextlib.closing(sqlite3.connect(copy, isolation_level=None)) as db:
            db.create_function("scrub", 1, lambda text: scrub(text, recorded_in))
            for table, columns in TEXTS.items():
                db.execute(f"UPDATE {table} SET " + ", ".join(f"{c} = scrub({c})" for c in columns))
            db.execute("VACUUM")
        target.write_bytes(lzma.compress(copy.read_bytes(), preset=6 | lzma.PRESET_EXTREME))


def keep(run, recorded_in):
    shutil.rmtree(KEPT / run.name, ignore_errors=True)
    for source in run.rglob("*"):
        target = KEPT / source.relative_to(run.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".db":
            keep_database(source, target.with_suffix(".db.xz"), recorded_in)
        elif source.suffix == ".txt":
            target.write_text(scrub(source.read_text(), recorded_in))


def main(folder, patterns):
    for run in sorted(folder.iterdir()):
        wanted = any(fnmatch.fnmatch(run.name, pattern) for pattern in patterns)
        if wanted and (run / "command.txt").exists() and run.name not in TOO_LARGE:
            keep(run, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["*"])
