"""`whatif` and `fit` on real snapshots, against the counters of runs that were really made."""

import contextlib
import json
import runpy
import sqlite3
import statistics
from pathlib import Path

import pytest

MIB = 2**20
REFERENCE = json.loads(
    (Path(__file__).parents[1] / "fixtures/snapshots/reference.json").read_text()
)


def twins(key):
    return [name for name, truth in REFERENCE.items() if key in truth and "-b50-" in name]


def words(result):
    return " ".join(result.stdout.split())


@pytest.fixture
def pair(snapshot):
    return lambda model: [snapshot(f"{model}-b{batch}", batch) for batch in (16, 32)]


@pytest.mark.parametrize("name", sorted(set(REFERENCE) - {"no-history"}))
def test_a_replay_as_recorded_equals_the_run(vramtrace, snapshot, name):
    answer = vramtrace.json("whatif", snapshot(name))
    assert answer["peak_reserved"] == REFERENCE[name]["peak_reserved"]
    assert answer["peak_allocated"] == pytest.approx(REFERENCE[name]["peak_allocated"], rel=0.01)
    assert answer["out_of_memory"] == REFERENCE[name].get("out_of_memory", False)
    assert answer["replay"]["matched"]


@pytest.mark.parametrize("twin", twins("alloc_conf"))
def test_other_settings_and_back(vramtrace, snapshot, twin):
    plain, truth = twin.rpartition("-")[0], REFERENCE[twin]
    answer = vramtrace.json("whatif", snapshot(plain), "--alloc-conf", truth["alloc_conf"])
    assert answer["peak_reserved"] == truth["peak_reserved"]
    assert answer["peak_allocated"] == truth["peak_allocated"]
    assert answer["steady_reserved"] == truth["reserved_after_step"][-1]
    back = vramtrace.json("whatif", snapshot(twin), "--alloc-conf", "")
    assert back["peak_reserved"] == REFERENCE[plain]["peak_reserved"]


@pytest.mark.parametrize("twin", twins("limit"))
def test_limits(vramtrace, snapshot, twin):
    """Two of these runs fail only after cuDNN has fallen back to leaner plans."""
    truth = REFERENCE[twin]
    answer = vramtrace.json("whatif", snapshot(twin.rpartition("-")[0]), "--limit", truth["limit"])
    assert answer["out_of_memory"] == truth.get("out_of_memory", False)
    assert answer["peak_reserved"] == truth["peak_reserved"]


def test_a_setting_cures_fragmentation(vramtrace, snapshot):
    run, cure = snapshot("fragmentation"), ["--alloc-conf", "expandable_segments:True"]
    assert not vramtrace.json("whatif", run, *cure)["out_of_memory"]
    assert "what it needs later is not known" in words(vramtrace("whatif", run, *cure))


def test_a_buffer_outside_cudnn_has_no_leaner_plan(vramtrace, snapshot):
    answer = vramtrace.json("whatif", snapshot("conv3d_without_cudnn"), "--limit", "4G")
    assert answer["out_of_memory"]


def test_other_batch_sizes(vramtrace, pair):
    errors = []
    for name in ["unet-b50", "vgg16-b50", "vgg16-b64", "vgg16-b96"]:
        truth = REFERENCE[name]
        answer = vramtrace.json("whatif", *pair(name.split("-")[0]), "--batch", truth["batch"])
        low, high = answer["peak_reserved_range"]
        assert answer["peak_allocated"] == pytest.approx(truth["peak_allocated"], rel=0.01)
        assert low <= truth["peak_reserved"] <= high
        assert low <= answer["peak_reserved"] <= high < 1.5 * low
        errors.append(abs(answer["peak_reserved"] / truth["peak_reserved"] - 1))
    assert statistics.median(errors) < 0.1  # these two models are the hardest


def test_a_smaller_batch_size(vramtrace, snapshot):
    runs = [snapshot(f"vgg16-b{batch}", batch) for batch in (96, 50)]
    answer = vramtrace.json("whatif", *runs, "--batch", 32)
    truth = REFERENCE["vgg16-b32"]
    assert answer["peak_allocated"] == pytest.approx(truth["peak_allocated"], rel=0.01)


@pytest.mark.parametrize(("model", "largest"), [("unet", 77), ("vgg16", 96)])
def test_fit_is_near_the_measured_edge(vramtrace, pair, model, largest):
    answer = vramtrace.json("fit", *pair(model), "--limit", "8G")
    assert answer["largest_batch"] == pytest.approx(largest, rel=0.03)
    assert largest / 2 < answer["safe_batch"] < largest
    assert answer["verified"] is False
    line = answer["fixed_bytes"] + 50 * answer["bytes_per_sample"]
    assert line == pytest.approx(REFERENCE[f"{model}-b50"]["peak_allocated"], rel=0.01)


def test_fit_knows_that_fitting_is_not_monotonic(vramtrace, pair):
    """Under 8 GiB, VGG16 really fails at 90 and fits at 92 to 96."""
    answer = vramtrace.json("fit", *pair("vgg16"), "--limit", "8 gb")
    assert any(first <= 90 <= last for first, last in answer["at_risk"])
    assert answer["safe_batch"] < 90 < answer["largest_batch"]


@pytest.mark.parametrize("twin", twins("out_of_memory"))
def test_a_size_that_really_failed_is_not_safe(vramtrace, pair, twin):
    answer = vramtrace.json("fit", *pair(twin.split("-")[0]), "--limit", REFERENCE[twin]["limit"])
    assert 0 < answer["safe_batch"] < 50


def test_nothing_fits_below_the_weights(vramtrace, pair):
    assert "Not even batch 1 fits" in vramtrace("fit", *pair("vgg16"), "--limit", "500M").stdout


@pytest.mark.parametrize(
    "typed",
    [
        " Expandable_Segments : TRUE ",
        "backend:Native, expandable_segments:true,",
        'export PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True"',
        "expandable_segments:False,pinned_num_register_threads:8,expandable_segments:True",
    ],
)
def test_settings_as_people_type_them(vramtrace, snapshot, typed):
    result = vramtrace("whatif", snapshot("vgg16-b50"), "--alloc-conf", typed)
    assert "expandable_segments:True" in result.stdout
    assert f"{REFERENCE['vgg16-b50-expandable']['peak_reserved'] // MIB:,} MiB" in words(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--alloc-conf", "turbo:True"], "unknown allocator option 'turbo'"),
        (["--alloc-conf", "expandable_segment:True"], "did you mean expandable_segments"),
        (["--alloc-conf", "max_split_size_mb=128"], "write NAME:VALUE"),
        (["--alloc-conf", "max_split_size_mb:4"], "at least 20"),
        (["--alloc-conf", "expandable_segments:1"], "True or False"),
        (["--alloc-conf", "roundup_power2_divisions:3"], "a power of two"),
        (["--alloc-conf", "roundup_power2_divisions:[256:1"], "a power of two"),
        (["--alloc-conf", "garbage_collection_threshold:nan"], "between 0 and 1"),
        (["--alloc-conf", "backend:cudaMallocAsync"], "cudaMallocAsync cannot be replayed"),
        (["--alloc-conf", "per_process_memory_fraction:0.5"], "use --limit"),
        (["--limit", "8"], "write a unit"),
        (["--card", "24G"], "use --limit"),
        (["--no-benchmark"], "vramtrace run"),
        (["--batch", "64"], "two runs with different batch sizes"),
    ],
)
def test_questions_that_cannot_be_answered(vramtrace, snapshot, options, message):
    assert message in vramtrace.error("whatif", snapshot("vgg16-b50"), *options)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (("vgg16-b16", 16), ("unet-b32", 32), "different programs"),
        (("vgg16-b16", 16), ("vgg16-b32", 20), "a batch size is stated wrongly"),
        (("vgg16-b16", 16), ("vgg16-b16", 32), "ask for the same memory"),
        (("vgg16-b16", 16), ("vgg16-b32",), "batch size of"),
        (("vgg16-b16", 16), ("vgg16-b50-limit5085", 50), "ran out of memory"),
        (("vgg16-b16", 16), ("no-history", 32), "no history"),
    ],
)
def test_runs_that_predict_nothing(vramtrace, snapshot, first, second, message):
    runs = [snapshot(*first), snapshot(*second)]
    assert message in vramtrace.error("whatif", *runs, "--batch", 64)
    assert message in vramtrace.error("fit", *runs, "--limit", "8G")


def test_runs_recorded_unalike_are_pointed_out(vramtrace, snapshot):
    runs = [snapshot("vgg16-b16", 16), snapshot("vgg16-b50-expandable", 50)]
    assert "differ in allocator settings" in words(vramtrace("whatif", *runs, "--batch", 64))


def test_a_peak_after_thousands_of_steps_is_seen(vramtrace, pair, repository, tmp_path):
    lengthen = runpy.run_path(repository / "benchmarks/long_recording.py")["write_long_recording"]
    runs = [tmp_path / "16.db", tmp_path / "32.db"]
    for source, run in zip(pair("vgg16"), runs):
        lengthen(source, run, 450_000)
    short = vramtrace.json("whatif", *pair("vgg16"), "--batch", 64)
    long = vramtrace.json("whatif", *runs, "--batch", 64)
    assert long["peak_allocated"] == pytest.approx(short["peak_allocated"], abs=4 * MIB)
    assert long["replay"]["complete"]

    for run in runs:
        with contextlib.closing(sqlite3.connect(run)) as db, db:
            (resident,) = db.execute("SELECT sum(bytes) FROM block WHERE end_ns ISNULL").fetchone()
            db.execute(
                "INSERT INTO block (start_ns, device, address, bytes, role_id)"
                " SELECT last_ns + 1, 0, 0, batch_size * ?, 0 FROM process",
                [200 * MIB],
            )
            db.execute("UPDATE process SET last_ns = last_ns + 2")
    late = vramtrace.json("whatif", *runs, "--batch", 64)
    assert late["peak_allocated"] == pytest.approx(resident + 64 * 200 * MIB, rel=0.005)
