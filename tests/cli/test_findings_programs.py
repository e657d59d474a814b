"""Findings on what the real plugin records of small programs, which run on tests/fake_cuda."""

import sys
import textwrap

import pytest

MiB, GiB = 2**20, 2**30
DRIVER_RESERVE = 480 * MiB  # the fake card has this on top of its `memory`

PRELUDE = """\
import torch
from torch import nn
model = nn.Sequential(*[nn.Linear(1024, 1024) for _ in range(8)]).cuda()
optimizer = torch.optim.SGD(model.parameters())
kept = []
def train(rows=4096):
    model(torch.randn(rows, 1024)).backward()
    optimizer.step()
"""
PASS = 9 * 16 * MiB  # the input and eight activations, of 4096 x 1024 floats each


@pytest.fixture
def record(vramtrace, build, tmp_path):
    def run(*command, fake="memory=8G", **env):
        fakes = build / "fake_cuda"
        env = {
            "PYTHONPATH": fakes / "site-packages",
            "LD_LIBRARY_PATH": fakes / "lib",
            "FAKE_CUDA": fake,
            **env,
        }
        result = vramtrace("run", "-o", tmp_path / "run", "--", *command, env=env, status=None)
        (process,) = vramtrace.json("report", tmp_path / "run")["processes"]
        return {**process, "stderr": " ".join(result.stderr.split())}

    return run


@pytest.fixture
def python(record, tmp_path, sanitizer):
    """Runs PRELUDE and the code. The result's `here` is the line that is marked `# here`."""

    def run(code, **options):
        lines = (PRELUDE + textwrap.dedent(code)).splitlines()
        (tmp_path / "job.py").write_text("\n".join(lines))
        if sanitizer:
            options |= {"LD_PRELOAD": sanitizer, "ASAN_OPTIONS": "detect_leaks=0"}
        here = [f"job.py:{n}" for n, line in enumerate(lines, 1) if line.endswith("# here")]
        return {**record(sys.executable, tmp_path / "job.py", **options), "here": "".join(here)}

    return run


@pytest.fixture
def scenario(record, build, tmp_path):
    def run(script, **options):
        (tmp_path / "scenario.txt").write_text(script)
        return record(build / "fake_cuda/fake_host", tmp_path / "scenario.txt", **options)

    return run


def kinds(process):
    return [(finding["kind"], finding["severity"]) for finding in process["findings"]]


LEAKS = {
    "training": """
        for step in range(20):
            train()
            kept.append(model(torch.randn(4096, 1024)))  # here
    """,
    "no optimizer": """
        for step in range(20):
            kept.append(model(torch.randn(4096, 1024)))  # here
    """,
    "validation": """
        for step in range(5):
            train()
        for turn in range(20):
            kept.append(model(torch.randn(4096, 1024)))  # here
    """,
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_has_its_line_and_rate(python, name):
    process = python(LEAKS[name])
    assert kinds(process) == [("leak", "warning")]
    (leak,) = process["findings"]
    assert leak["line"] == process["here"]
    assert [row["bytes"] for row in leak["evidence"]] == [PASS]


HEALTHY = {
    "training": "for step in range(20): train()",
    "rising sizes": "for step in range(20): train(4096 + step)",
    "inference": "for step in range(20): result = model(torch.randn(4096, 1024))",
    "one forward pass": "result = model(torch.randn(4096, 1024))",
    "the last few results": """
        for step in range(20):
            train()
            kept = [*kept[-3:], model(torch.randn(4096, 1024))]
    """,
    "data loaded first": """
        kept = [torch.randn(4096, 1024) for _ in range(100)]
        for step in range(20): train()
    """,
    "validation in each epoch": """
        for epoch in range(5):
            for step in range(5): train()
            for turn in range(10): result = model(torch.randn(4096, 1024))
    """,
}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_programs(python, name):
    assert kinds(python(HEALTHY[name])) == []


LEAK_IN_A_LONG_RUN = """
    load "libtorch_cuda.so"
    repeat 4000 {
        torch_op "aten::mul"
        repeat 20 {
            x = torch_alloc 2M; torch_free x
        }
        torch_end
        torch_op "aten::add"; kept = torch_alloc 1M; torch_end
        torch_range "Optimizer.step#SGD.step"; torch_end
    }
"""


def test_a_thinned_recording_gives_the_same_leak(scenario):
    process = scenario(LEAK_IN_A_LONG_RUN, VRAMTRACE_MAX_SIZE="2M")
    assert "thinned" in [caveat["kind"] for caveat in process["not_visible"]]
    (leak,) = process["findings"]
    assert [row["bytes"] for row in leak["evidence"]] == [MiB]
    assert leak["bytes"] == pytest.approx(4000 * MiB, rel=0.02)


def test_a_leak_runs_out_at_the_step_that_was_foretold(python, tmp_path):
    code = """
        for step in range({steps}):
            train()
            kept.append(model(torch.randn(4096, 1024)))
            if not kept[-1].address:
                break
    """
    (leak,) = python(code.format(steps=10))["findings"]
    foretold = int(leak["text"].split("near step ")[1].rstrip("."))
    (tmp_path / "run").rename(tmp_path / "short")
    process = python(code.format(steps=100))
    assert len(process["steps"]) == pytest.approx(foretold, abs=2)
    assert "because a leak had used it up" in process["stderr"]


@pytest.mark.parametrize(
    ("script", "fake", "verdict"),
    [
        ("a = torch_alloc 5G; b = torch_alloc 5G", "memory=8G", "oom_too_big"),
        ("torch_set_limit 6G; a = torch_alloc 5G; b = torch_alloc 2G", "memory=8G", "oom_too_big"),
        (
            "a = torch_alloc 5G; torch_free a; b = torch_alloc 16M; c = torch_alloc 5G",
            "memory=8G",
            "oom_fragmentation",
        ),
        ("a = torch_alloc 5G", "memory=8G,other_compute=4G", "oom_other_process"),
        ("a = torch_alloc 9G", "memory=8G,other_compute=4G", "oom_too_big"),
        (
            "a = torch_alloc 1M; e = cuMemAlloc_v2 &p 5G",
            "memory=8G,other_compute=4G",
            "oom_other_process",
        ),
        (
            "a = torch_alloc 5G; torch_free a; e = cuMemAlloc_v2 &p 5G",
            "memory=8G",
            "oom_fragmentation",
        ),
    ],
)
def test_verdicts(scenario, script, fake, verdict):
    process = scenario(f'load "libtorch_cuda.so"; {script}', fake=fake)
    assert kinds(process) == [(verdict, "warning")]
    assert [failure["outcome"] for failure in process["failures"]] == ["fatal"]
    assert "Memory ran out" in process["stderr"]
    held = sum(row["bytes"] for row in process["findings"][0]["evidence"])
    assert held == (6 * GiB if "limit" in script else 8 * GiB + DRIVER_RESERVE)


def test_a_flush_that_made_room_is_only_listed(scenario):
    process = scenario(
        'load "libtorch_cuda.so"; a = torch_alloc 4G; torch_free a; b = torch_alloc 5G'
    )
    assert kinds(process) == []
    assert [failure["outcome"] for failure in process["failures"]] == ["retried"]


def test_another_process_is_not_blamed_for_what_would_never_fit(scenario):
    script = 'load "libtorch_cuda.so"; a = torch_alloc 9G'
    (finding,) = scenario(script, fake="memory=8G,other_compute=4G")["findings"]
    assert not any("other process" in advice["text"] for advice in finding["advice"])


def test_the_advised_setting_gets_past_the_failure(scenario, tmp_path):
    script = """load "libtorch_cuda.so"
        a = torch_alloc 5G; torch_free a; b = torch_alloc 16M; c = torch_alloc 5G"""
    (advice,) = scenario(script)["findings"][0]["advice"]
    name, value = advice["command"].split()[0].split("=")
    (tmp_path / "run").rename(tmp_path / "failed")
    assert scenario(script, **{name: value})["failures"] == []
