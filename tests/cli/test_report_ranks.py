"""Runs of many processes."""

import pytest
from reports import MIB, flowed, job


@pytest.fixture
def make_job(make_recording):
    """make_job(sizes, RANK=changes to its process): each rank holds that many MiB at net.py:9."""

    def make(sizes, changes=None):
        for rank, mib in enumerate(sizes):
            tables = job([(3, "embed", 100), (9, "head", mib)])
            tables["device"][0]["uuid"] = f"GPU-{rank:08x}-0000-0000-0000-000000000000"
            process = {"rank": rank, "host": f"node{rank // 8}", **(changes or {}).get(rank, {})}
            path = make_recording(name=f"job/rank{rank}.db", process=process, **tables)
        return path.parent

    return make


def test_the_table_comes_first_and_points_at_the_odd_rank(vramtrace, make_job):
    run = make_job([1000, 1002, 1800, 1000])
    text = vramtrace("report", run).stdout
    assert flowed(text).startswith("4 processes on 4 GPUs. The odd one is rank 2 on GPU 0 of node0")
    assert "the line is net.py:9, by 800 MiB" in flowed(text)
    (marked,) = [line for line in text.splitlines() if line.startswith(">  ")]
    assert marked.split()[1:3] == ["2", "node0"]
    assert "GPU-00000002-0000-0000-0000-000000000000" in marked
    assert vramtrace.json("top", run)["rank"] == 2
    assert vramtrace.json("top", run, "--rank", 1)["rows"][0]["bytes"] == 1002 * MIB


@pytest.mark.parametrize(
    "sizes, changes, focus, words",
    [
        ([1000, 1010, 1000], None, 1, "None stands out."),
        ([1000, 200, 1000, 1000], None, 1, "800 MiB less than the median"),
        ([1000, 1000, 1000], {2: {"finished": 0}}, 2, "which did not finish"),
    ],
)
def test_what_makes_a_rank_odd(vramtrace, make_job, sizes, changes, focus, words):
    run = make_job(sizes, changes)
    assert vramtrace.json("report", run)["focus"] == focus
    assert words in flowed(vramtrace("report", run).stdout)


def test_many_ranks_give_a_short_table_and_whole_json(vramtrace, make_job):
    run = make_job([1000] * 23 + [3000] + [1000] * 6)
    text = vramtrace("report", run).stdout
    assert "The odd one is rank 23 on GPU 0 of node2" in flowed(text)
    assert text.count("GPU-0") < 10
    assert [p["rank"] for p in vramtrace.json("report", run)["processes"]] == list(range(30))


def test_a_damaged_file_does_not_hide_the_other_ranks(vramtrace, make_job):
    run = make_job([1000, 1000, 1000])
    (run / "rank1.db").write_bytes((run / "rank1.db").read_bytes()[:5000])
    result = vramtrace("report", run, status=2)
    assert result.stdout.startswith("2 processes")
    assert "rank1.db" in result.stderr
