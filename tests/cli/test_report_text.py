"""How the report behaves on a terminal, in a pipe, and with hostile names."""

import contextlib
import os
import pty
import re
import shutil
import subprocess

import pytest
from reports import MIB, block, flowed, job, segment

NASTY = "a\x1b[31m\r\n\x07\u202eb" + "長" * 150


def on_terminal(vramtrace, *arguments, **env):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen([vramtrace.path, *arguments], stdout=theirs, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def width(line):
    return len(line) + line.count("長")


def test_colour_only_on_a_terminal_and_never_with_no_color(vramtrace, snapshot):
    path = snapshot("metric_leak")
    plain = vramtrace("report", path).stdout
    coloured = on_terminal(vramtrace, "report", path)
    assert "\x1b" not in plain
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert on_terminal(vramtrace, "report", path, NO_COLOR="1") == plain


def test_hostile_names_stay_text_within_100_columns(vramtrace, make_recording):
    for rank in range(2):
        tables = job([(1, NASTY, 100 + 900 * rank)])
        tables["frame"][0].update(file=NASTY, function=NASTY)
        tables["device"][0].update(name=NASTY, uuid=NASTY)
        tables["account"][0].update(owner=NASTY, detail=NASTY)
        process = {"rank": rank, "host": NASTY, "command": NASTY}
        run = make_recording(name=f"run/{rank}.db", process=process, **tables).parent
    for command in ("report", "top", "top --by module", "check --max-peak 1M", "watch"):
        text = vramtrace(*command.split(), run, status=None).stdout
        assert "a\\x1b[31m" in text
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
        assert max(map(width, text.splitlines())) <= 100
    assert vramtrace.json("top", run, "--by", "module")["rows"][0]["name"] == NASTY


@pytest.mark.parametrize("folder", ["x" * 150, "it's a folder"])
def test_a_long_command_fits_and_can_be_pasted(vramtrace, snapshot, tmp_path, folder):
    (tmp_path / folder).mkdir()
    shutil.copyfile(snapshot("fragmentation"), tmp_path / folder / f"{'y' * 60}.db")
    text = vramtrace("report", folder, cwd=tmp_path).stdout
    assert max(map(len, text.splitlines())) <= 100
    command = re.search(r"Prove it:\n((?:.*\\\n)+.*)", text)[1]
    path = f"{vramtrace.path.parent}:{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, env={"PATH": path})


def test_the_timeline_keeps_a_spike_of_one_nanosecond(vramtrace, make_recording):
    steady = [block(1000 * i, 0, 10, end_ns=1000 * i + 900) for i in range(1, 5000)]
    path = make_recording(
        process={"last_ns": 5_000_000},
        device=[{"id": 0, "allocations": 5000, "peak_allocated": 810 * MIB}],
        segment=[segment(1, 0, 10), segment(2, 10, 800, start_ns=2_530_001, end_ns=2_530_002)],
        block=[*steady, block(2_530_001, 10, 800, end_ns=2_530_002)],
    )
    top_row = re.search(r"810 MiB \|(.*)", vramtrace("report", path).stdout)[1]
    assert top_row == " " * 40 + "#"


def test_a_verdict_comes_first_and_once(vramtrace, snapshot):
    path = snapshot("fragmentation")
    report = vramtrace.json("report", path)
    verdict = report["processes"][0]["findings"][0]["text"]
    text = flowed(vramtrace("report", path).stdout)
    assert text.startswith(verdict)
    assert text.count(verdict) == 1
    assert text.index("oom_fragmentation") < text.index("What to do") < text.index("Ledger")
    at_end = flowed(vramtrace("report", path, "--at", "end").stdout)
    assert at_end.startswith("At the end")
    assert verdict in at_end


@pytest.mark.parametrize(
    "options, words",
    [
        (["--at", "later"], "not a moment"),
        (["--at", "step:99"], "its steps are 0 to 19"),
        (["--at", "oom"], "never ran out of memory"),
        (["--at", "peak:process"], "does not hold the peak of process memory"),
        (["--device", "3"], "nothing for GPU 3"),
        (["--rank", "first"], "nothing for rank first"),
    ],
)
def test_mistakes_are_named(vramtrace, snapshot, options, words):
    for verb in ("report", "top"):
        assert words in flowed(vramtrace.error(verb, snapshot("metric_leak"), *options))


def test_a_page_replaces_only_a_page(vramtrace, make_recording, tmp_path):
    run, script = make_recording(), tmp_path / "train.py"
    script.write_text("import torch")
    assert "not an HTML page" in vramtrace.error("report", run, "--html", script)
    assert script.read_text() == "import torch"
    for _ in range(2):
        vramtrace("report", run, "--html", tmp_path / "page")
