"""Many threads at once. tests/run.sh runs this file under ThreadSanitizer too."""

from harness import MIB, NVTX, TORCH

OVERLAPS = """SELECT count(*) FROM (
    SELECT start_ns,
        lag(coalesce(end_ns, 1e18)) OVER (PARTITION BY address ORDER BY start_ns) AS free
    FROM {}) WHERE start_ns < free"""


def test_threads_that_use_every_source_give_exact_totals(lab):
    job = lab.run(
        f"""{TORCH} {NVTX} cudaSetDevice 0
        threads 16 {{
            cudaSetDevice 0; cuStreamCreate &s 0; torch_set_stream s
            repeat 100 {{
                nvtx_push "range"; torch_tracked_op "aten::mm"
                a = torch_alloc 3M; b = torch_alloc 1000; torch_launch "k"; conv 8 16 32 0 1
                torch_end; nvtx_pop; torch_free a; torch_free b
            }}
        }}
        join; checkpoint "end" """
    )
    db = job.check_blocks().db
    assert db.process("dropped_events") == 0
    assert db.value("SELECT kernels FROM device") == job.truth()["kernels"]
    assert db.value(OVERLAPS.format("block")) == 0
    assert db.value("SELECT count(end_ns) FROM marks WHERE name = 'range'") == 1600
    assert db.value("SELECT count(*) FROM blocks WHERE role = 'cudnn_workspace'") == 1600
    assert db.value("SELECT count(*) FROM searches") == 16
    assert sum(db.ledger("end").values()) == job.truth()["process"]


def test_threads_that_reuse_addresses_keep_their_order(lab):
    job = lab.run(
        """cudaSetDevice 0
        threads 8 {; repeat 200 {; cudaMalloc &p 4M; cudaFree p; }; }
        join; checkpoint "end" """
    ).check_ledger()
    assert job.db.row("SELECT count(*), count(end_ns) FROM driver_allocations") == (1600, 1600)
    assert job.db.value(OVERLAPS.format("driver_allocation")) == 0
    assert job.db.value("SELECT peak_driver FROM device") <= 8 * 4 * MIB
    assert job.db.process("orphan_frees") == 0
    assert job.db.ledger("end") == {"context": 518 * MIB, "profiler": 12 * MIB}


def test_free_with_no_known_allocation_is_counted(lab):
    job = lab.run(
        """cudaSetDevice 0
        fake_set "cupti_deaf" 1; cudaMalloc &unseen 4M; fake_set "cupti_deaf" 0
        cudaFree unseen; cudaFree 0; cudaMalloc &p 2M"""
    )
    assert job.db.process("orphan_frees") == 1
    assert job.db.value("SELECT min(driver) FROM timeline") >= 0


def test_threads_that_start_cuda_and_nvtx_together_share_one_file(lab):
    job = lab.run(
        f"""{TORCH} {NVTX}
        threads 8 {{; nvtx_mark "start"; torch_alloc 1M; }}
        join; checkpoint "end" """
    ).check_blocks()
    assert job.db.value("SELECT count(*) FROM marks WHERE name = 'start'") == 8


def test_threads_on_their_own_devices(lab):
    threads = "".join(
        f"""threads 1 {{
            cudaSetDevice {device}
            repeat {50 * (device + 1)} {{; torch_alloc 3M; torch_launch "k"; }}
        }}\n"""
        for device in range(4)
    )
    job = lab.run(TORCH + threads + 'join; checkpoint "end"', fake={"devices": 4}).check_ledger()
    for device in range(4):
        job.check_blocks(device=device)


def test_a_mark_right_after_overlapping_calls_on_two_devices_has_both_new_figures(lab):
    contexts = "cudaSetDevice 0; cudaMalloc &p 2M; cudaSetDevice 1; cudaMalloc &p 2M\n"
    rounds = "".join(
        f"""fake_set "calls_to_meet" 2
        threads 1 {{; cudaSetDevice 0; cudaMalloc &p 2M; }}
        threads 1 {{; cudaSetDevice 1; cudaMalloc &p 2M; }}
        join; checkpoint "round {number}"\n"""
        for number in range(10)
    )
    lab.run(TORCH + contexts + rounds, fake={"devices": 2}).check_ledger()


def test_profiler_takes_cupti_while_threads_launch(lab):
    job = lab.run(
        f"""{TORCH} torch_alloc 1K
        threads 4 {{; repeat 500 {{; a = torch_alloc 3M; torch_launch "k"; torch_free a; }}; }}
        usleep 1000; cuptiSubscribe &other 0 0; join; checkpoint "end" """,
        warnings=None,
    )
    assert "Sanitizer" not in job.warning
    job.check_blocks()


def test_exit_while_threads_still_allocate(lab):
    job = lab.run(
        f"""{TORCH} torch_alloc 1K
        threads 4 {{
            repeat -1 {{; a = torch_alloc 1M; torch_launch "k"; torch_free a; usleep 100; }}
        }}
        usleep 100000; exit 6""",
        status=6,
    )
    assert job.db.process("finished") == 1
    assert job.db.value("SELECT allocations = (SELECT count(*) FROM block) FROM device")
