"""Where `run` puts recordings, and which of them it completes."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

# Stands for the plugin: names its file as the plugin does, and leaves a commit in the -wal.
WRITER = """
import os, shutil, sqlite3, sys
wait, ready = os.pipe()
if sys.argv[2] == "linger" and os.fork():
    os.read(wait, 1)
    sys.exit()
path = "{VRAMTRACE_OUT}/a-host-{0}-0-{VRAMTRACE_TAG}.db".format(os.getpid(), **os.environ)
shutil.copy(sys.argv[1], path)
db = sqlite3.connect(path, isolation_level=None)
db.executescript("PRAGMA journal_mode = WAL; UPDATE process SET last_ns = 777, finished = 0")
if sys.argv[2] == "linger":
    os.write(ready, b"x")
    sys.stdin.read()
os.kill(os.getpid(), 9)
"""
PRINT_FOLDER = ["sh", "-c", 'echo "$VRAMTRACE_OUT"; touch "$VRAMTRACE_OUT/kept"']


def names(folder):
    return sorted(path.suffix for path in Path(folder).iterdir())


def test_each_run_gets_a_new_folder(vramtrace, tmp_path):
    folders = [vramtrace("run", "--", *PRINT_FOLDER).stdout.strip() for _ in range(2)]
    assert folders == [str(tmp_path / "vramtrace-out" / name) for name in ("run-1", "run-2")]
    moved = vramtrace("run", "--", *PRINT_FOLDER, env={"VRAMTRACE_OUT": "scratch"})
    assert moved.stdout.strip() == str(tmp_path / "scratch" / "run-1")


def test_folder_with_a_recording_is_refused_before_the_program_starts(vramtrace, make_recording):
    path = make_recording(name="old/a.db")
    before = path.read_bytes()
    assert "never overwrites" in vramtrace.error("run", "-o", "old", "--", "touch", "ran")
    assert path.read_bytes() == before and not Path("ran").exists()


def test_rank_joins_a_folder_and_notices_an_earlier_job(vramtrace, make_recording):
    make_recording(name="job/rank0-host-1-0.db")
    for rank, warned in (1, False), (0, True):
        result = vramtrace("run", "-o", "job", "--", "true", env={"RANK": rank, "WORLD_SIZE": 2})
        assert ("already holds" in result.stderr) == warned
        assert "no CUDA process was seen" in result.stderr


@pytest.mark.parametrize(
    ("rank", "job"),
    [
        ("RANK", {"WORLD_SIZE": 2, "TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": 29500}),
        ("PMI_RANK", {"PMI_SIZE": 2}),
        ("SLURM_PROCID", {"SLURM_STEP_NUM_TASKS": 2, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0}),
    ],
)
def test_ranks_share_a_folder_and_a_second_job_gets_another(vramtrace, rank, job):
    a, b, c, d = (
        vramtrace("run", "--", *PRINT_FOLDER, env={**job, rank: number}).stdout
        for number in (0, 1, 1, 0)
    )
    assert a == b != c == d


def test_batch_script_is_not_a_rank(vramtrace):
    sbatch = {"SLURM_PROCID": 0, "SLURM_NTASKS": 8, "SLURM_JOB_ID": 7}
    assert vramtrace("run", "--", *PRINT_FOLDER, env=sbatch).stdout.endswith("/run-1\n")


def test_programs_own_database_is_left_alone(vramtrace):
    script = "import sqlite3; sqlite3.connect('a-1-b.db').execute('PRAGMA journal_mode = WAL')"
    vramtrace("run", "-o", ".", "--", sys.executable, "-c", script)
    with contextlib.closing(sqlite3.connect("a-1-b.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_wal_of_a_killed_program_is_folded_in(vramtrace, make_recording):
    program = [sys.executable, "-c", WRITER, make_recording(), "die"]
    vramtrace("run", "-o", "out", "--", *program, status=-signal.SIGKILL)
    assert names("out") == [".db"]
    with contextlib.closing(sqlite3.connect(next(Path("out").iterdir()))) as db:
        assert db.execute("SELECT last_ns, finished FROM process").fetchall() == [(777, 0)]
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_neighbours_wal_is_left_alone(vramtrace, make_recording):
    os.mkdir("job")
    neighbour = {**os.environ, "VRAMTRACE_OUT": "job", "VRAMTRACE_TAG": "00000000"}
    subprocess.run([sys.executable, "-c", WRITER, make_recording(), "die"], env=neighbour)
    vramtrace("run", "-o", "job", "--", "true", env={"RANK": 1, "WORLD_SIZE": 2})
    assert ".db-wal" in names("job")


def test_process_that_outlives_the_program_keeps_its_wal(vramtrace, make_recording):
    program = [sys.executable, "-c", WRITER, make_recording(), "linger"]
    command = [vramtrace.path, "run", "-o", "out", "--", *program]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as launcher:
        assert launcher.wait(timeout=60) == 0
        assert ".db-wal" in names("out")
