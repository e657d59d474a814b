"""`sweep`, and the summary of `run`, with the real plugin on the fake driver."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

SMALL_CARD = {"FAKE_CUDA": "memory=2G"}
TOO_BIG = 4096  # one image of fake_train takes 1 MiB


@pytest.fixture
def train(build):
    return [build / "fake_cuda/fake_train", "--steps", "3", "--batch", "{batch}"]


def counters(output):
    """What each run of fake_train says of itself at its end."""
    rows = [json.loads(line) for line in output.splitlines() if line.startswith('{"checkpoint"')]
    return [row for row in rows if row["checkpoint"] == "end"]


def test_json_is_alone_on_stdout_and_matches_the_program(vramtrace, train):
    result = vramtrace("sweep", "--json", "--batch", "16, 9,24", "--", *train)
    sweep = json.loads(result.stdout)
    assert [launch["batch_size"] for launch in sweep["launches"]] == [16, 9, 24]
    truth = dict(zip([16, 9, 24], counters(result.stderr)))
    assert [(run["batch_size"], run["peak_reserved"]) for run in sweep["runs"]] == [
        (batch, truth[batch]["peak_reserved"]) for batch in (9, 16, 24)
    ]
    assert vramtrace.json("explain", sweep["folder"])["differences"] == sweep["differences"]


def test_text_shows_progress_and_the_explanation(vramtrace, train):
    result = vramtrace("sweep", "--batch", "8,9", "-o", "été 1", "--", *train)
    assert "[1/2] batch 8 finished" in result.stderr and "[2/2] batch 9 finished" in result.stderr
    assert len(counters(result.stdout)) == 2
    assert vramtrace("explain", "été 1").stdout in result.stdout
    assert sorted(os.listdir("été 1")) == ["batch-8", "batch-9", "explain.html"]


def test_size_that_runs_out_of_memory_is_survived_and_named(vramtrace, train):
    result = vramtrace("sweep", "--json", "--batch", f"8,{TOO_BIG},9", "--", *train, env=SMALL_CARD)
    assert f"batch {TOO_BIG} ran out of memory" in result.stderr
    launches = json.loads(result.stdout)["launches"]
    outcomes = [(launch["exit_status"], launch["out_of_memory"]) for launch in launches]
    assert outcomes == [(0, False), (1, True), (0, False)]


def test_other_failure_is_survived_and_gives_its_status(vramtrace, train):
    script = 'test {batch} != 9 || exit 7; exec "$@"'
    program = ["sh", "-c", script, "sh", *train]
    result = vramtrace("sweep", "--json", "--batch", "8,9,10", "--", *program, status=7)
    assert "batch 9 failed with exit status 7" in result.stderr
    assert [run["batch_size"] for run in json.loads(result.stdout)["runs"]] == [8, 10]


def test_repeated_size_gets_a_folder_of_its_own(vramtrace, train):
    sweep = vramtrace.json("sweep", "--batch", "8,8", "-o", "out", "--", *train)
    assert [launch["folder"] for launch in sweep["launches"]] == ["out/batch-8", "out/batch-8-2"]


def test_recorded_size_is_refused_before_anything_runs(vramtrace, make_recording):
    make_recording(name="out/batch-9/a.db")
    message = vramtrace.error("sweep", "--batch", "8,9", "-o", "out", "--", "touch", "{batch}")
    assert "out/batch-9" in message and "never overwrites" in message
    assert not Path("8").exists()


def test_interruption_ends_the_whole_sweep(vramtrace):
    program = ["sh", "-c", "echo {batch}; exec sleep 60"]
    command = [vramtrace.path, "sweep", "--batch", "1,2", "--", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sweep:
        assert sweep.stdout.readline() == b"1\n"
        sweep.terminate()
        assert sweep.stdout.read() == b""
    assert sweep.returncode == -signal.SIGTERM


def test_missing_program_is_tried_once(vramtrace):
    message = vramtrace("sweep", "--batch", "1,2", "--", "no-such", "{batch}", status=127).stderr
    assert message.count("command not found") == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--batch", "8,16", "--", "true", "8"], "no {batch}"),
        (["--", "true", "{batch}"], "--batch 32,64,128"),
        (["--batch", "8-16", "--", "true", "{batch}"], "'8-16' is not a batch size"),
        (["--batch", "8,0", "--", "true", "{batch}"], "'0' is not a batch size"),
        (["--batch", "8,", "16", "--", "true", "{batch}"], "quotes"),
        (["--batch", "8,16", "true", "{batch}"], "put -- before"),
        (["--batch", "8,16", "--", "true", "{batch}"], "no CUDA process was seen"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(vramtrace, arguments, words):
    assert words in vramtrace.error("sweep", *arguments)
    assert not list(Path().glob("vramtrace-out/*"))


def test_run_sums_up_on_stderr_only(vramtrace, train):
    result = vramtrace("run", "--batch", 8, "--", *train)
    assert all(line.startswith("{") for line in result.stdout.splitlines())
    assert "vramtrace report vramtrace-out/run-1\n" in result.stderr


def test_run_prints_the_verdict(vramtrace, train):
    result = vramtrace("run", "--batch", TOO_BIG, "--", *train, env=SMALL_CARD, status=1)
    assert "oom_too_big" in result.stderr


@pytest.mark.parametrize(
    ("rank", "batch", "speaks"), [(0, 8, True), (1, 8, False), (1, TOO_BIG, True)]
)
def test_only_the_first_rank_and_those_out_of_memory_sum_up(vramtrace, train, rank, batch, speaks):
    variables = {**SMALL_CARD, "RANK": rank, "WORLD_SIZE": 2}
    result = vramtrace("run", "--batch", batch, "--", *train, env=variables, status=None)
    assert ("vramtrace" in result.stderr) == speaks


@pytest.mark.parametrize("inside", [True, False])
def test_ranks_of_mpirun_land_in_one_run(vramtrace, train, inside):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    record = [vramtrace.path, "run", "--batch", "8", "--"]
    command = [*mpirun, *record, *train] if inside else [*record, *mpirun, *train]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    (folder,) = Path("vramtrace-out").iterdir()
    processes = vramtrace.json("report", folder)["processes"]
    assert [(row["rank"], row["finished"]) for row in processes] == [
        (0, True),
        (1, True),
        (2, True),
    ]
