"""A file that is not a whole recording is named for what it is, and no file is ever changed."""

import contextlib
import gzip
import os
import random
import re
import shutil
import sqlite3
import struct
import tempfile
from pathlib import Path

import pytest
from readers import READERS, words

ONE_FOR_EACH_VERB = list({reader.split()[0]: reader for reader in reversed(READERS)}.values())
PID = "SELECT pid FROM processes"
NOBODY = 65534


@pytest.fixture
def path(snapshot, tmp_path):
    (tmp_path / "run").mkdir()
    return Path(shutil.copyfile(snapshot("vgg16-b16", 16), tmp_path / "run" / "a.db"))


@pytest.fixture
def other(snapshot):
    return snapshot("vgg16-b32", 32)


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def test_every_verb_that_takes_a_run_is_among_the_readers(vramtrace):
    verbs = re.findall(r"^  (\w+)  ", vramtrace("--help").stdout, re.M)
    usages = {verb: vramtrace(verb, "--help").stdout.splitlines()[0] for verb in verbs}
    assert {verb for verb in verbs if " RUN" in usages[verb]} == {r.split()[0] for r in READERS}


def rewritten(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def altered(sql):
    return lambda path: execute(path, sql)


def as_pipe(path):
    path.unlink()
    os.mkfifo(path)


SPOILERS = {
    "empty": (rewritten(lambda data: b""), "is empty"),
    "cut in the header": (rewritten(lambda data: data[:60]), "is truncated"),
    "cut at a page": (rewritten(lambda data: data[:8192]), "is truncated"),
    "one byte short": (rewritten(lambda data: data[:-1]), "is truncated"),
    "zeros": (rewritten(lambda data: bytes(len(data))), "not an SQLite file"),
    "zeros after a page": (rewritten(lambda data: data[:4096].ljust(len(data), b"\0")), "damaged"),
    "text": (rewritten(lambda data: b"<html>Sign in</html>"), "not an SQLite file"),
    "gzip": (rewritten(gzip.compress), "is compressed"),
    "pickle": (rewritten(lambda data: b"\x80\x04}."), "vramtrace import"),
    "pipe": (as_pipe, "not a regular file"),
    "pipe for a log": (lambda path: os.mkfifo(f"{path}-wal"), "not a regular file"),
    "foreign": (altered("PRAGMA application_id = 0"), "another program's SQLite database"),
    "newer": (altered("PRAGMA user_version = 1000"), "format version 1000, which is newer"),
    "no process": (altered("DELETE FROM process"), "process table is empty"),
    "no table": (altered("DROP TABLE launch"), "launch.time_ns is missing"),
    "endless view for a table": (
        altered(
            "DROP TABLE name; CREATE VIEW name (id, text) AS WITH RECURSIVE n (i) AS "
            "(SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, 'a' FROM n"
        ),
        "name.id is missing",
    ),
    "virtual table": (
        altered("DROP TABLE name; CREATE VIRTUAL TABLE name USING rtree(id, text, x)"),
        "name.id is missing",
    ),
    "generated column": (
        altered("ALTER TABLE block ADD COLUMN bomb AS (zeroblob(1e9))"),
        "generated column",
    ),
    "text for a size": (altered("UPDATE segment SET bytes = 'many'"), "bytes cannot be many"),
    "stack in a loop": (
        altered(
            "INSERT INTO frame (is_user) VALUES (0); INSERT INTO stack "
            "SELECT coalesce(max(id), 0) + 1, coalesce(max(id), 0) + 1, 1 FROM stack"
        ),
        "stack.parent_id cannot be",
    ),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_every_command_names_the_cause(vramtrace, path, other, tmp_path, kind):
    spoil, cause = SPOILERS[kind]
    spoil(path)
    for reader in ONE_FOR_EACH_VERB:
        message = vramtrace.error(*words(reader, path, other), cwd=tmp_path, timeout=30)
        assert cause in message and "a.db" in message, reader


def test_the_files_own_views_and_triggers_never_run(vramtrace, path):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    execute(
        path,
        f"""UPDATE process SET pid = 5;
        DROP VIEW processes;
        CREATE VIEW processes (pid) AS {endless};
        CREATE VIEW bait AS {endless};
        CREATE TRIGGER t AFTER INSERT ON block BEGIN {endless}; END""",
    )
    assert vramtrace.json("sql", path, PID, timeout=30) == [{"pid": 5}]
    assert vramtrace.json("report", path, timeout=30)["processes"][0]["pid"] == 5
    assert "no such table: bait" in vramtrace.error("sql", path, "SELECT * FROM bait", timeout=30)


def test_a_users_own_index_and_table_do_no_harm(vramtrace, path):
    expected = vramtrace.json("top", path)["rows"]
    execute(path, "CREATE INDEX mine ON block (device, bytes); CREATE TABLE notes (text); ANALYZE")
    assert vramtrace.json("top", path)["rows"] == expected


def share_pages(path, table):
    """Puts eight pages above the table, each pointing 400 times at the next: 400^8 copies."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        (root,), (size,) = db.execute(query, [table]).fetchone(), *db.execute("PRAGMA page_size")
    data = bytearray(path.read_bytes())
    at = slice((root - 1) * size, root * size)
    page = data[at]
    for _ in range(8):
        data += page
        child = len(data) // size
        header = struct.pack(">BHHHBI", 5, 0, 400, size - 8, 0, child)
        page = (header + struct.pack(">H", size - 8) * 400).ljust(size - 8, b"\0")
        page += struct.pack(">IB3x", child, 1)
    data[at] = page
    struct.pack_into(">I", data, 28, len(data) // size)
    path.write_bytes(data)


@pytest.mark.parametrize("table", ["block", "coverage"])
def test_a_table_without_end_does_not_hang(vramtrace, path, other, tmp_path, table):
    share_pages(path, table)
    for reader in ["report RUN", "whatif RUN", "sql RUN SELECT*FROM(ledger)"]:
        assert "is damaged" in vramtrace.error(*words(reader, path, other), cwd=tmp_path), reader


def finished(path):
    execute(path, "UPDATE process SET pid = 2")


def copied_while(path, mode, sql, suffixes):
    """Leaves at `path` the files of a writer that is in the middle of its work."""
    live = path.parent.parent / "live.db"
    path.rename(live)
    with contextlib.closing(sqlite3.connect(live, isolation_level=None)) as db:
        db.executescript(f"UPDATE process SET pid = 1, finished = 0; PRAGMA journal_mode = {mode}")
        db.executescript(f"UPDATE process SET pid = 2; {sql}")
        for suffix in ["", *suffixes]:
            shutil.copyfile(f"{live}{suffix}", f"{path}{suffix}")


# Each state of a file, with the pid that its last commit wrote.
MID_COMMIT = "PRAGMA cache_size = 1; BEGIN; UPDATE process SET pid = 3; UPDATE block SET bytes = -1"
STATES = {
    "finished": (finished, 2),
    "killed": (lambda path: copied_while(path, "WAL", "", ["-wal", "-shm"]), 2),
    "copied with -wal": (lambda path: copied_while(path, "WAL", "", ["-wal"]), 2),
    "copied alone": (lambda path: copied_while(path, "WAL", "", []), 1),
    "killed in a commit": (lambda path: copied_while(path, "DELETE", MID_COMMIT, ["-journal"]), 2),
}


@pytest.mark.parametrize("state", STATES)
def test_analysis_changes_nothing_in_the_folder(vramtrace, path, other, tmp_path, state):
    prepare, pid = STATES[state]
    prepare(path)
    before = contents(path.parent)
    assert vramtrace.json("sql", path.parent, PID) == [{"pid": pid}]
    for reader in READERS:
        result = vramtrace(*words(reader, path.parent, other), cwd=tmp_path, status=None)
        assert "damaged" not in result.stderr and "cannot read" not in result.stderr, reader
        assert (result.stderr.count("no -wal file") == 1) == (state == "copied alone"), reader
    assert contents(path.parent) == before


@pytest.mark.parametrize("state", STATES)
def test_read_only_media(vramtrace, path, state):
    prepare, pid = STATES[state]
    prepare(path)
    # Root may write anywhere, so another user reads. pytest's folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        media = Path(name)
        for file in [vramtrace.path, *path.parent.iterdir()]:
            Path(shutil.copyfile(file, media / file.name)).chmod(0o555)
        media.chmod(0o555)
        options = {"executable": media / "vramtrace", "env": {"HOME": media, "XDG_CACHE_HOME": ""}}
        if os.geteuid() == 0:
            options["user"] = NOBODY
        assert vramtrace.json("sql", media, PID, **options) == [{"pid": pid}]
        assert vramtrace.json("report", media, **options)["processes"][0]["pid"] == pid


def test_a_torn_log_gives_the_last_whole_commit(vramtrace, path):
    copied_while(path, "WAL", "UPDATE process SET pid = 3", ["-wal"])
    log = Path(f"{path}-wal")
    assert "Name the .db file" in vramtrace.error("report", log)
    log.write_bytes(log.read_bytes()[:-100])
    assert vramtrace.json("sql", path, PID) == [{"pid": 2}]
    log.write_bytes(random.Random(1).randbytes(10000))
    assert vramtrace.json("sql", path, PID) == [{"pid": 1}]


def test_a_live_writer_is_read_and_not_blocked(vramtrace, path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as db:
        db.executescript("PRAGMA journal_mode = WAL; UPDATE process SET pid = 2")
        db.executescript("BEGIN; UPDATE process SET pid = 3")
        assert vramtrace.json("sql", path, PID) == [{"pid": 2}]
        db.execute("COMMIT")
        assert vramtrace.json("sql", path, PID) == [{"pid": 3}]


@pytest.mark.parametrize(
    "command",
    [
        "report RUN --html RUN",
        "explain RUN OTHER --html RUN",
        "export RUN --format perfetto -o RUN",
    ],
)
def test_no_output_takes_a_recordings_place(vramtrace, path, other, command):
    before = contents(path.parent)
    assert "a.db" in vramtrace.error(*words(command, path, other))
    assert contents(path.parent) == before
