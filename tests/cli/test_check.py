"""vramtrace check"""

import pytest
from reports import MIB, by_name, flowed, job

BASELINE = [(10, "encoder", 600), (11, "decoder", 400)]


@pytest.fixture
def baseline(make_recording):
    return make_recording(**job(BASELINE))


@pytest.mark.parametrize(
    "options, status",
    [
        (["--max-peak", "1000M"], 0),
        (["--max-peak", 1000 * MIB - 1], 1),
        (["--max-peak", "1 gb"], 0),
        (["--max-peak", "1G", "--metric", "process"], 1),
        (["--max-peak", "1500M", "--metric", "process"], 0),
    ],
)
def test_budget(vramtrace, baseline, options, status):
    text = vramtrace("check", baseline, *options, status=status).stdout
    assert text.startswith("Failed" if status else "Passed")
    assert ("encoder (600 MiB)" in flowed(text)) == bool(status)


@pytest.mark.parametrize(
    "growth, options, status",
    [
        (-100, [], 0),
        (20, [], 0),
        (21, [], 1),
        (50, ["--tolerance", "5%"], 0),
        (51, ["--tolerance", "5 %"], 1),
        (64, ["--tolerance", "64M"], 0),
        (65, ["--tolerance", "64mb"], 1),
        (1, ["--tolerance", "0"], 1),
    ],
)
def test_tolerance(vramtrace, make_recording, baseline, growth, options, status):
    new = make_recording(**job([BASELINE[0], (11, "decoder", 400 + growth)]))
    result = vramtrace.json("check", new, "--baseline", baseline, *options, status=status)
    assert result["peak"] - result["baseline_peak"] == growth * MIB
    assert result["passed"] == (not status)


@pytest.mark.parametrize(
    "held, line, module",
    [
        ([(10, "encoder", 600), (11, "decoder", 500)], "net.py:11", "decoder"),
        ([(11, "encoder", 600), (12, "decoder", 500)], "net.py:12", "decoder"),
        ([(10, "extra", 100), (11, "encoder", 600), (12, "decoder", 400)], "net.py:10", "extra"),
        ([(10, "encoder", 600), (11, "extra", 100), (12, "decoder", 400)], "net.py:11", "extra"),
    ],
)
def test_growth_is_named_even_when_an_edit_moved_the_lines(
    vramtrace, make_recording, baseline, held, line, module
):
    arguments = ("check", make_recording(**job(held)), "--baseline", baseline)
    growth = vramtrace.json(*arguments, status=1)["growth"]
    assert by_name(growth["line"]) == {line: 100 * MIB}
    assert by_name(growth["module"]) == {module: 100 * MIB}
    text = flowed(vramtrace(*arguments, status=1).stdout)
    assert f"module that grew most is {module} (100 MiB)" in text
    assert f"line that grew most is {line} (100 MiB)" in text


@pytest.mark.parametrize(
    "change, metric, row",
    [({"cache_mib": 200}, "reserved", "cache"), ({"context_mib": 700}, "process", "context")],
)
def test_growth_outside_tensors_names_the_ledger_row(
    vramtrace, make_recording, baseline, change, metric, row
):
    arguments = ("check", make_recording(**job(BASELINE, **change)), "--baseline", baseline)
    vramtrace(*arguments)
    text = flowed(vramtrace(*arguments, "--metric", metric, status=1).stdout)
    assert f"ledger row that grew most is {row} (200 MiB)" in text


def test_each_rank_is_held_to_its_own_baseline(vramtrace, make_recording):
    runs = {}
    for name, sizes in {"old": [2000, 500], "new": [2000, 900]}.items():
        for rank, mib in enumerate(sizes):
            tables = job([(1, "stage", mib)])
            runs[name] = make_recording(name=f"{name}/{rank}.db", process={"rank": rank}, **tables)
    result = vramtrace.json("check", runs["new"].parent, "--baseline", runs["old"].parent, status=1)
    assert (result["rank"], result["baseline_peak"]) == (1, 500 * MIB)


def test_a_run_that_ran_out_of_memory_fails_any_budget(vramtrace, snapshot):
    text = vramtrace("check", snapshot("fragmentation"), "--max-peak", "80G", status=1).stdout
    assert "Memory ran out" in text


@pytest.mark.parametrize(
    "options, words",
    [
        ([], "needs a limit"),
        (["--max-peak", "lots"], "lots"),
        (["--max-peak", "1G", "--tolerance", "5%"], "only to --baseline"),
        (["--baseline", "x", "--tolerance", "5"], "such as 5%"),
        (["--baseline", "missing"], "missing"),
        (["--max-peak", "1G", "--metric", "vram"], "allocated, reserved, process or driver"),
        (["--max-peak", "1G", "--metric", "driver"], "does not hold the peak"),
    ],
)
def test_mistakes_are_not_failed_checks(vramtrace, baseline, options, words):
    assert words in flowed(vramtrace.error("check", baseline, *options))


def test_a_run_without_a_gpu_does_not_pass(vramtrace, make_recording):
    assert "no peak" in vramtrace.error("check", make_recording(device=[]), "--max-peak", "1G")


def test_a_snapshot_without_history_is_neither_a_run_nor_a_baseline(vramtrace, snapshot):
    bare, whole = snapshot("no-history"), snapshot("vgg16-b16")
    for arguments in ([bare, "--max-peak", "80G"], [whole, "--baseline", bare]):
        assert "holds no history" in flowed(vramtrace.error("check", *arguments))


@pytest.mark.parametrize("name, warns", [("history-wrapped", True), ("vgg16-b16", False)])
def test_a_pass_on_part_of_the_history_says_so(vramtrace, snapshot, name, warns):
    text = vramtrace("check", snapshot(name), "--max-peak", "80G").stdout
    assert ("the true peak may be higher" in text) == warns
