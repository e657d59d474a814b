"""Perfetto's own trace processor reads our traces."""

import json

import pytest

MIB = 2**20
COUNTER_PEAKS = """SELECT t.name, CAST(max(c.value) AS INTEGER) AS peak
    FROM counter c JOIN counter_track t ON t.id = c.track_id GROUP BY 1"""
SLICES = """SELECT t.name AS track, s.name, s.ts, s.dur
    FROM slice s JOIN track t ON t.id = s.track_id ORDER BY s.ts, s.name"""


@pytest.fixture
def trace_of(vramtrace, trace_processor, tmp_path):
    def load(run):
        vramtrace("export", run, "--format", "perfetto", "-o", tmp_path / "run.pftrace")
        trace_processor.load(tmp_path / "run.pftrace")
        return trace_processor

    return load


@pytest.mark.parametrize("name", ["vgg16-b50-expandable", "too_big", "history-wrapped"])
def test_counters_reach_pytorchs_peaks(trace_of, snapshot, repository, name):
    reference = json.loads((repository / "tests/fixtures/snapshots/reference.json").read_text())
    peaks = dict(trace_of(snapshot(name)).rows(COUNTER_PEAKS))
    assert peaks["GPU 0 allocated"] == reference[name]["peak_allocated"]
    assert peaks["GPU 0 reserved"] == reference[name]["peak_reserved"]


def test_steps_ranges_and_failures_are_slices(trace_of, snapshot):
    names = [row[:2] for row in trace_of(snapshot("vgg16-b16")).rows(SLICES)]
    assert [name for track, name in names if track == "GPU 0 steps"] == [
        f"step {n}" for n in range(3)
    ]
    assert names.count(("Ranges", "Optimizer.step#SGD.step")) == 3
    names = [row[:2] for row in trace_of(snapshot("fragmentation")).rows(SLICES)]
    assert names.count(("Allocator", "out of memory")) == 1


def test_slices_that_overlap_keep_their_times(trace_of, make_recording):
    timed = {"device": 0, "stream_id": 0, "count": 1}
    run = make_recording(
        names=[{"text": text} for text in ("_Z6kernelPf", "outer", "crossing", "mark")],
        launch=[
            {**timed, "time_ns": 10, "name_id": 1, "gpu_start_ns": 100, "gpu_ns": 50},
            {**timed, "time_ns": 11, "name_id": 1, "gpu_start_ns": 120, "gpu_ns": 70},
            {**timed, "time_ns": 12, "name_id": 1, "gpu_start_ns": 90, "gpu_ns": 20},
            {"time_ns": 700, "device": 0, "name_id": 1, "count": 40},
        ],
        annotation=[
            {"start_ns": 200, "end_ns": 400, "name_id": 2},
            {"start_ns": 300, "end_ns": None, "name_id": 3},
            {"start_ns": 350, "end_ns": 350, "name_id": 4, "is_mark": 1},
        ],
    )
    assert trace_of(run).rows(SLICES) == [
        ("GPU 0 kernels, stream 0", "kernel", 90, 20),
        ("GPU 0 kernels, stream 0", "kernel", 100, 50),
        ("GPU 0 kernels, stream 0", "kernel", 120, 70),
        ("Ranges", "outer", 200, 200),
        ("Ranges", "crossing", 300, 700),
        ("Ranges", "mark", 350, 0),
        ("GPU 0 launches, not timed", "kernel", 700, 0),
    ]


def test_names_stay_text(trace_of, make_recording):
    run = make_recording(
        "UPDATE name SET text = text || CAST(x'ff' AS TEXT)",
        names=[{"text": "a\x1b[2Jb\nc" + "d" * 300}],
        annotation=[{"start_ns": 1, "end_ns": 2, "name_id": 1}],
    )
    ((_, name, _, _),) = trace_of(run).rows(SLICES)
    assert name.isprintable()
    assert name.startswith("a\\x1b[2Jb")
    assert name.endswith("d" * 300 + "\\xff")


def test_ranks_share_one_clock_and_may_share_a_pid(trace_of, make_recording):
    for rank in (0, 1):
        path = make_recording(
            name=f"run/rank{rank}.db",
            process={"rank": rank, "command": "train", "started_unix_ns": 5000 + 300 * rank},
            process_sample=[{"time_ns": 10, "bytes": (rank + 1) * MIB, "method": "pid"}],
        )
    assert trace_of(path.parent).rows(
        """SELECT p.name, c.ts, c.value FROM counter c
           JOIN process_counter_track t ON t.id = c.track_id JOIN process p USING (upid)
           ORDER BY 1"""
    ) == [("rank 0: train", 10, MIB), ("rank 1: train", 310, 2 * MIB)]
