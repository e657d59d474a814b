"""The disposable cache behind a second report."""

import contextlib
import sqlite3
import subprocess
import sys

import pytest


@pytest.fixture
def long_run(repository, snapshot, tmp_path):
    path = tmp_path / "run" / "long.db"
    path.parent.mkdir()
    script = repository / "benchmarks/long_recording.py"
    source = snapshot("vgg16-b64-benchmark")
    subprocess.run([sys.executable, script, source, path, "60000"], check=True)
    return path


def outputs(vramtrace, path, **env):
    commands = (["report"], ["report", "--json"], ["top", "--json"], ["report", "--at", "step:1"])
    return [vramtrace(*command, path, env=env).stdout for command in commands]


def stamps(folder):
    return {file: file.stat().st_mtime_ns for file in folder.iterdir()}


def test_cached_results_are_used_and_equal_fresh_ones(vramtrace, long_run, tmp_path):
    run_before = stamps(long_run.parent)
    fresh = outputs(vramtrace, long_run, XDG_CACHE_HOME=tmp_path)
    stored = stamps(tmp_path / "vramtrace")
    assert stored
    assert outputs(vramtrace, long_run, XDG_CACHE_HOME=tmp_path) == fresh
    assert stamps(tmp_path / "vramtrace") == stored
    assert stamps(long_run.parent) == run_before

    for number, file in enumerate(stored):
        data = file.read_bytes()
        file.write_bytes(data[:-9] if number % 2 else data[:20] + b"\xff" * 8 + data[28:])
    assert outputs(vramtrace, long_run, XDG_CACHE_HOME=tmp_path) == fresh


def test_a_changed_file_is_read_again(vramtrace, long_run, tmp_path):
    env = {"XDG_CACHE_HOME": tmp_path}
    assert "train.py" in vramtrace("top", long_run, env=env).stdout
    with contextlib.closing(sqlite3.connect(long_run)) as db, db:
        db.execute("UPDATE frame SET file = replace(file, 'train.py', 'other.py')")
    assert "train.py" not in vramtrace("top", long_run, env=env).stdout


def test_without_a_writable_home_the_temporary_folder_serves(vramtrace, long_run, tmp_path):
    fresh = outputs(vramtrace, long_run, XDG_CACHE_HOME=long_run, TMPDIR=tmp_path)
    assert list(tmp_path.glob("vramtrace-cache-*/*"))
    assert outputs(vramtrace, long_run, XDG_CACHE_HOME=long_run, TMPDIR=long_run) == fresh


def test_small_recordings_leave_nothing_behind(vramtrace, snapshot, tmp_path):
    vramtrace("report", snapshot("tiny_model"), env={"XDG_CACHE_HOME": tmp_path})
    assert not list(tmp_path.iterdir())
