"""PyTorch's blocks and segments: sizes, streams, pools, flushes and failures."""

import shutil

import pytest
from harness import KIB, MIB, TORCH

EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
BOTH_KINDS = pytest.mark.parametrize("env", [{}, EXPANDABLE], ids=["plain", "expandable"])


@BOTH_KINDS
@pytest.mark.parametrize("words", [[], ["--benchmark"]], ids=["heuristic", "benchmark"])
def test_totals_of_training_equal_the_allocators(lab, env, words):
    job = lab.train("--batch", 16, *words, env=env).check_blocks().check_ledger()
    assert job.db.rows("SELECT allocated, reserved, process FROM steps ORDER BY step") == [
        (step["allocated"], step["reserved"], step["process"]) for step in job.checkpoints("step")
    ]
    truth = job.truth()
    assert job.db.row("SELECT kernels, peak_process, finished, dropped_events FROM processes") == (
        (truth["kernels"], truth["peak_process"], 1, 0)
    )
    assert job.db.value("SELECT sum(launches) FROM kernels") == truth["kernels"]
    assert job.db.value("SELECT count(*) FROM blocks") == truth["allocations"]
    assert job.db.value("SELECT count(*) FROM segments") == truth["segments"]


def test_requested_and_granted_sizes(lab):
    job = lab.run(TORCH + "torch_alloc 1000; torch_raw_alloc 100; torch_alloc 20000000")
    assert job.db.rows("SELECT requested, bytes FROM blocks") == [
        (1000, 1024),
        (100, 512),
        (20000000, 20 * MIB),  # the rest of its segment is too small to split off
    ]


def test_segment_names_the_block_that_opened_it(lab):
    db = lab.run(TORCH + "torch_alloc 3M; torch_alloc 4M; torch_alloc 1K; torch_alloc 30M").db
    assert db.rows("SELECT bytes, is_small, block_bytes FROM segments") == [
        (20 * MIB, 0, 3 * MIB),
        (2 * MIB, 1, KIB),
        (30 * MIB, 0, 30 * MIB),
    ]
    first, second, third = db.column("SELECT segment_id FROM segments")
    assert db.column("SELECT segment_id FROM blocks") == [first, first, second, third]


def test_tensors_in_host_memory_are_left_out(lab):
    job = lab.run(TORCH + 'torch_alloc 1M; torch_cpu_alloc 5M; checkpoint "end"').check_blocks()
    assert job.db.column("SELECT bytes FROM blocks") == [MIB]


@BOTH_KINDS
def test_empty_cache_closes_free_segments(lab, env):
    scenario = "a = torch_alloc 40M; torch_alloc 20M; torch_free a; torch_empty_cache"
    job = lab.run(TORCH + scenario + '; checkpoint "end"', env=env).check_blocks().check_ledger()
    kind, flushed = job.db.row("SELECT kind, time_ns FROM allocator_event")
    assert kind == "empty_cache"
    assert job.db.value("SELECT sum(bytes) FROM segments WHERE end_ns >= ?", flushed) == 40 * MIB


def test_blocks_and_segments_know_their_stream(lab):
    job = lab.run(
        TORCH
        + """torch_alloc 1M
        cuStreamCreate &side 0; print "side" side
        torch_raw_alloc_on 1M side
        torch_set_stream side; torch_alloc 1M"""
    )
    handles = "SELECT handle FROM {} JOIN stream ON stream.id = stream_id ORDER BY start_ns"
    (side,) = job.printed("side")
    assert job.db.column(handles.format("block")) == [0, side, side]
    assert job.db.column(handles.format("segment")) == [0, side]


def test_block_is_reusable_only_once_other_streams_let_go(lab):
    db = lab.run(
        TORCH
        + """a = torch_alloc 20M; b = torch_alloc 22M
        cuStreamCreate &side 0
        launch "copy" 0 0 side; torch_record_stream a side; torch_free a
        torch_alloc 1K; checkpoint "waiting"
        cuStreamSynchronize side; torch_alloc 1K; checkpoint "done"
        launch "copy" 0 0 side; torch_record_stream b side; torch_free b"""
    ).db
    freed, reusable = db.row("SELECT end_ns, reusable_ns FROM blocks WHERE bytes = ?", 20 * MIB)
    assert freed < db.mark("waiting") < reusable < db.mark("done")
    assert db.value("SELECT reusable_ns FROM block WHERE bytes = ?", 22 * MIB) == -1


def test_private_pools_keep_their_segments_until_released(lab):
    job = lab.run(
        TORCH
        + """torch_alloc 12M
        torch_begin_pool 5; a = torch_alloc 14M; torch_end_pool 5
        torch_begin_pool 9; torch_alloc 16M; torch_end_pool 9
        torch_alloc 18M
        torch_free a; torch_release_pool 5; torch_empty_cache; checkpoint "end" """
    ).check_blocks()
    segments = job.db.rows("SELECT pool, end_ns IS NOT NULL FROM segments")
    assert segments == [(0, 0), (1, 1), (2, 0), (0, 0)]
    assert job.db.value("SELECT pool FROM allocator_event WHERE kind = 'pool_release'") == 1


@BOTH_KINDS
def test_out_of_memory_under_a_fraction(lab, env):
    job = lab.run(
        TORCH + 'torch_set_limit 160M; torch_alloc 100M; torch_alloc 80M; checkpoint "end"', env=env
    ).check_blocks()
    assert job.db.value("SELECT limit_bytes FROM device") == 160 * MIB
    assert job.db.rows("SELECT bytes, allocated, reserved FROM failures WHERE kind = 'oom'") == [
        (80 * MIB, 100 * MIB, 100 * MIB)
    ]
    assert job.db.rows("SELECT * FROM failures WHERE kind = 'driver'") == []


@pytest.mark.parametrize("text", ["per_process_memory_fraction:0.25"])
def test_fraction_from_the_environment_is_a_limit(lab, text):
    job = lab.run(
        TORCH + "torch_alloc 1M", fake={"memory": "4G"}, env={"PYTORCH_CUDA_ALLOC_CONF": text}
    )
    assert job.db.value("SELECT limit_bytes FROM device") == 1024 * MIB


@BOTH_KINDS
def test_full_card_flushes_the_cache_and_then_fails(lab, env):
    job = lab.run(
        TORCH
        + """a = torch_alloc 200M; torch_alloc 20M; torch_free a
        torch_alloc 300M; torch_alloc 400M; checkpoint "end" """,
        fake={"memory": "1G"},
        env=env,
    )
    job.check_blocks().check_ledger()
    counts = dict(job.db.rows("SELECT kind, count(*) FROM failures GROUP BY kind"))
    assert (counts["retry"], counts["oom"]) == (job.truth()["retries"], job.truth()["ooms"])
    free = job.db.value("SELECT device_free FROM failures WHERE kind = 'oom'")
    assert free == 1024 * MIB - job.truth()["process"]


def test_retry_under_a_fraction_is_recorded_though_no_driver_call_fails(lab):
    job = lab.run(
        TORCH
        + """torch_set_limit 160M; a = torch_alloc 100M; torch_free a; torch_alloc 120M
        checkpoint "end" """
    ).check_blocks()
    assert job.db.rows("SELECT kind, bytes FROM failures") == [("retry", 120 * MIB)]


def test_async_backend_shows_a_pool_and_no_blocks(lab, vramtrace):
    job = lab.run(
        TORCH + 'a = torch_alloc 100M; torch_alloc 10M; torch_free a; checkpoint "end"',
        env={"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
        warnings=None,
    ).check_ledger()
    assert job.db.settings["allocator_backend"] == "cudaMallocAsync"
    assert not job.db.covers("blocks")
    assert job.db.row("SELECT allocations, peak_allocated FROM device") == (None, None)
    assert job.db.ledger("end")["pool"] == 128 * MIB
    used = "SELECT sum(bytes) FROM driver_allocations WHERE kind = 'pool' AND end_ns IS NULL"
    assert job.db.value(used) == 10 * MIB
    assert "cudaMallocAsync" in vramtrace("report", job.folder).stdout


def test_stripped_build_with_read_only_slots_is_hooked(lab):
    job = lab.run(
        f'load "{lab.fakes}/conda/libc10_cuda.so"\n'
        + TORCH
        + "a = torch_alloc 1000; torch_alloc 30M; torch_free a; torch_empty_cache\n"
        + 'checkpoint "end"',
        warnings=None,
    )
    job.check_blocks().check_ledger()
    assert job.db.column("SELECT requested FROM blocks") == [1000, 30 * MIB]


def test_torch_that_loads_after_cuda_started_is_hooked(lab):
    job = lab.run(
        'cudaMalloc &p 4M; checkpoint "before"\n'
        + TORCH
        + 'torch_alloc 30M; torch_alloc 1K; conv 8 16 32 0 0; checkpoint "end"'
    )
    job.check_blocks().check_ledger()
    assert not job.db.covers("blocks", job.db.mark("before"))
    assert job.db.covers("blocks", job.db.mark("end"))
    assert job.db.value("SELECT count(*) FROM workspaces WHERE block_ns") == 1


def test_torch_without_the_hooked_symbol_loses_one_layer_and_says_so(lab):
    shutil.copy(lab.fakes / "lib" / "libcaller.so", lab.folder / "libc10_cuda.so")
    job = lab.run('load "./libc10_cuda.so"; cudaMalloc &p 4M', warnings=1)
    assert "PyTorch" in job.warning
    assert not job.db.covers("blocks")
    assert job.db.column("SELECT bytes FROM driver_allocations") == [4 * MIB]


def test_each_device_has_its_own_totals(lab):
    job = lab.run(
        TORCH
        + """cudaSetDevice 2; a = torch_alloc 30M; torch_launch "k"
        cudaSetDevice 0; torch_alloc 1M; cudaMalloc &p 8M
        torch_free a; checkpoint "end" """,
        fake={"devices": 4},
    )
    job.check_blocks(device=0).check_blocks(device=2).check_ledger()
    assert job.db.rows("SELECT id, uuid, kernels FROM device") == [
        (0, "GPU-fa000000-0000-0000-0000-000000000000", 0),
        (2, "GPU-fa000000-0000-0000-0000-000000000002", 1),
    ]


def test_cublas_workspace_is_labelled(lab):
    db = lab.run(TORCH + 'torch_alloc 32M; torch_use_cublas; torch_use_cublas; checkpoint "end"').db
    assert db.column("SELECT role = 'cublas_workspace' FROM blocks") == [0, 1]
    assert db.ledger("end")["workspace"] == db.ledger("end", by="owner")["cuBLAS"] == 32 * MIB


def test_pluggable_allocator_shows_driver_allocations_and_no_blocks(lab):
    scenario = 'torch_plug_allocator; torch_alloc 30M; torch_alloc 10M; checkpoint "end"'
    db = lab.run(TORCH + scenario).check_ledger().db
    assert db.settings["allocator_backend"] == "pluggable"
    assert db.row("SELECT allocations, peak_driver FROM device") == (None, 40 * MIB)


def test_allocator_that_is_plugged_in_after_cuda_started_ends_the_layer(lab):
    scenario = 'cudaSetDevice 0; torch_plug_allocator; torch_alloc 30M; checkpoint "end"'
    db = lab.run(TORCH + scenario).check_ledger().db
    assert not db.covers("blocks", db.mark("end"))
    assert db.row("SELECT allocations, peak_allocated FROM device") == (None, None)
