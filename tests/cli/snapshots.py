"""What the tests of import and export share."""

import contextlib
import json
import sqlite3
from pathlib import Path

REFERENCE = json.loads((Path(__file__).parent / "../fixtures/snapshots/reference.json").read_text())
PEAKS = "SELECT peak_allocated, peak_reserved FROM device"


def rows(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def peaks_of(name):
    return REFERENCE[name]["peak_allocated"], REFERENCE[name]["peak_reserved"]
