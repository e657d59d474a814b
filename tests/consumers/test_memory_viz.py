"""PyTorch's own _memory_viz.py reads our snapshots."""

import pickle
import re
import subprocess
import sys

import pytest

SNAPSHOTS = ["vgg16-b50-expandable", "too_big", "graph_pool", "history-wrapped", "no-history"]


def load(path):
    return pickle.loads(path.read_bytes())


def totals(memory_viz, data):
    return (
        sum(memory_viz.calc_active(segment) for segment in data["segments"]),
        sum(segment["total_size"] for segment in data["segments"]),
    )


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_stats_equal_those_of_pytorchs_file(memory_viz, exported, snapshot, snapshot_pickle, name):
    def stats(path):
        command = [sys.executable, memory_viz.__file__, "stats", path]
        return sorted(subprocess.check_output(command, text=True).splitlines())

    assert stats(exported(snapshot(name))) == stats(snapshot_pickle(name))


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_the_trace_has_the_same_calls(memory_viz, exported, snapshot, snapshot_pickle, name):
    def calls(path):
        pattern = r"cudaMalloc\(.*|(?<=:)[\d.]+\w+\]$|^raise .*"
        return re.findall(pattern, memory_viz.trace(load(path)), re.MULTILINE)

    assert calls(exported(snapshot(name))) == calls(snapshot_pickle(name))


def test_a_snapshot_at_the_peak_holds_the_peak(memory_viz, exported, snapshot):
    data = load(exported(snapshot("vgg_forward"), "--at", "peak"))
    assert totals(memory_viz, data)[0] == 10808929280  # max_memory_allocated()
    flames = memory_viz.memory(data, format_flamegraph=lambda lines: lines)
    assert re.search(r"cases\.py:\d+:vgg_forward;.*:_conv_forward", flames)


def test_names_stay_text(memory_viz, exported, make_recording):
    run = make_recording(
        "UPDATE frame SET function = CAST(x'611b5b324a0aff' AS TEXT)",
        device=[{"id": 0, "allocations": 1, "peak_allocated": 512}],
        coverage=[{"layer": "blocks"}],
        frame=[{"id": 1, "file": "données.py", "line": 3}],
        stack=[{"id": 1, "frame_id": 1}],
        site=[{"id": 1, "stack_id": 1}],
        segment=[{"id": 1, "start_ns": 1, "address": 4096, "bytes": 2**21, "is_small": 1}],
        block=[{"start_ns": 2, "address": 4096, "bytes": 512, "segment_id": 1, "site_id": 1}],
    )
    flames = memory_viz.memory(load(exported(run)), format_flamegraph=lambda lines: lines)
    assert all(line.isprintable() for line in flames.split("\n"))
    assert "données.py:3:a\\x1b[2J" in flames


def test_blocks_in_pages_that_were_not_seen(vramtrace, memory_viz, exported, make_recording):
    """As with expandable segments after torch.profiler has taken CUPTI."""
    mib, base = 2**20, 2**32
    run = make_recording(
        device=[{"id": 0, "allocations": 2, "peak_allocated": 35 * mib}],
        coverage=[{"layer": "blocks"}],
        segment=[
            {"id": 1, "start_ns": 1, "address": base, "bytes": 20 * mib, "expandable": 1},
            {"id": 2, "start_ns": 2, "address": None, "bytes": 40 * mib},
        ],
        block=[
            {"start_ns": 3, "address": base, "bytes": 30 * mib},
            {"start_ns": 4, "address": base + 40 * mib, "bytes": 5 * mib},
        ],
    )
    path = exported(run)
    assert totals(memory_viz, load(path)) == (35 * mib, 60 * mib)
    assert "total_allocated: 35.0MiB" in memory_viz.segsum(load(path))
    told = vramtrace("import", path, "-o", path.with_suffix(".db")).stdout
    assert "peak 35.0 MiB allocated and 60.0 MiB reserved.\nNext" in told
