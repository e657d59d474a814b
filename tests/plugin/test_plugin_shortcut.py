"""Once a program repeats itself, launches are counted without CUPTI's callbacks."""

from harness import MIB, TORCH, counter

KNOWN = 'torch_launch "a"; launch "b" 0 0 0; launch_ex "c" 0'
CALLBACKS = counter("callbacks")


def settled(lab, scenario, start="", **fake):
    """Runs the scenario once the plugin has stopped taking detail, and has seen 1,000 launches."""
    job = lab.start(
        f"""{TORCH} torch_alloc 1K; {KNOWN}; {start}
        await "met"
        repeat 11000 {{; {KNOWN}; }}
        await "busy"
        repeat 400 {{; {KNOWN}; }}
        {scenario}
        checkpoint "end" """,
        fake=fake,
    )
    job.reach("met").committed("SELECT max(kernels) >= 3 FROM device").resume()
    job.reach("busy").committed("SELECT max(kernels) >= 33000 FROM device").resume()
    job.finish(warnings=None)
    assert job.db.process("dropped_events") == 0
    return job


def check_count(job):
    assert job.db.value("SELECT sum(launches) FROM kernels") == job.truth()["kernels"]


def test_known_kernels_cause_no_callbacks(lab):
    job = settled(lab, f"{CALLBACKS} repeat 500 {{; {KNOWN}; }}\n" * 3 + CALLBACKS)
    counts = job.printed("callbacks")
    # Every few seconds the callbacks come back for a thousand launches.
    assert len(set(counts)) < len(counts)
    by_name = job.db.rows("SELECT name, sum(launches) FROM kernels GROUP BY 1")
    assert by_name == [("a", 12901), ("b", 12901), ("c", 12901)]


def test_counts_fall_in_their_steps(lab):
    step = f"""x = torch_alloc 1M; {KNOWN}; torch_free x
        torch_range "Optimizer.step#SGD.step"; torch_end"""
    job = settled(lab, f"repeat 20 {{; {step}; }}")
    by_step = job.db.column("SELECT sum(launches) FROM kernels GROUP BY step ORDER BY step")
    assert by_step[-19:] == [3] * 19


def test_a_second_device_has_its_own_count(lab):
    scenario = f"""repeat 700 {{; cudaSetDevice 1; launch "b" 0 0 0; cudaSetDevice 0; {KNOWN}; }}
        cudaSetDevice 1"""
    job = settled(lab, scenario, devices=2)
    counts = job.db.column("SELECT kernels FROM device ORDER BY id")
    assert counts == [job.truth(device=device)["kernels"] for device in (0, 1)]


def test_a_new_kernel_is_named_and_its_memory_measured(lab):
    job = settled(lab, 'launch "late" 6M 4096 0').check_ledger()
    check_count(job)
    assert job.db.value("SELECT launches FROM kernels WHERE name = 'late'") == 1
    assert job.db.ledger("end", by="detail")["late"] > 100 * MIB


def test_a_library_that_comes_later_is_counted(lab):
    scenario = """load "liblinked_client.so"; cuModuleLoadData &module "2M"
        repeat 50 {; conv 8 16 32 0 1; }"""
    check_count(settled(lab, scenario))


def test_a_caller_whose_pointer_is_not_found_keeps_the_callbacks_on(lab):
    stray = """k = fake_kernel "s" 0 0
        from "libcaller.so" {; cuLaunchKernel k 1 1 1 1 1 1 0 0 0 0; }\n"""
    job = settled(lab, stray, start=stray)
    check_count(job)
    assert "libcaller.so" in job.db.settings["launch_callbacks"]


def test_a_capture_during_a_pause_launches_nothing(lab):
    scenario = """cuStreamCreate &side 0; cuStreamBeginCapture_v2 side 0
        repeat 5 {; launch "b" 0 0 side; }
        cuStreamEndCapture side &graph"""
    check_count(settled(lab, scenario))


def test_threads_that_pause_and_resume_lose_no_launch(lab):
    scenario = f"""threads 4 {{
            repeat 6 {{
                repeat 600 {{; {KNOWN}; }}
                cuModuleLoadData &module "2M"; cuModuleUnload module
            }}
        }}
        join"""
    check_count(settled(lab, scenario).check_ledger())


def test_torch_profiler_takes_over_during_a_pause(lab):
    scenario = """torch_profiler_start 0
        repeat 10 {; torch_launch "a"; }
        seen = torch_profiler_stop; print "seen" seen"""
    assert settled(lab, scenario).printed("seen") == [10]
