"""These tests hold recordings from a real GPU against the figures that their programs printed.

CI runs them on the kept recordings, and tests/gpu/run.sh on fresh ones.
"""

import contextlib
import functools
import sqlite3

import pytest
from reports import only_process


@pytest.fixture(scope="session")
def report(vramtrace, recording):
    """report(NAME, MOMENT) is the JSON of the run's only process."""

    @functools.cache
    def get(name, moment="peak"):
        return only_process(vramtrace, recording(name), "--at", moment)

    return get


@pytest.fixture(scope="session")
def query(recording):
    """query(NAME, SQL) is the rows that stock SQLite gives for the run's only file."""

    def get(name, sql):
        (path,) = recording(name).glob("*.db")
        with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
            return db.execute(sql).fetchall()

    return get
