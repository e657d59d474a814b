"""Reads recordings with the stock sqlite3 shell, as a person without vramtrace would."""

import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def stock():
    """stock(path, query) gives the rows as tuples. Column names must differ from each other."""

    def rows(path, query):
        command = ["sqlite3", "-init", "/dev/null", "-batch", "-readonly", "-json", path, query]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout
        return [tuple(row.values()) for row in json.loads(output or "[]")]

    return rows
