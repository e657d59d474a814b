"""The examples of `check` in CI, on the fake driver."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def shell(vramtrace, tmp_path):
    def run(*command, **env):
        env = {**os.environ, "PATH": f"{vramtrace.path.parent}:{os.environ['PATH']}", **env}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_the_script_keeps_a_baseline_and_notices_growth(shell, repository, build, tmp_path):
    def check(budget, batch, **env):
        script, program = repository / "examples/ci/check_memory.sh", build / "fake_cuda/fake_train"
        return shell(script, budget, "baseline", program, "--batch", batch, **env)

    assert check("1M", "16").returncode == 1
    assert check("8G", "16", UPDATE_BASELINE="1").returncode == 0
    assert check("8G", "16").returncode == 0
    grown = check("8G", "32")
    assert grown.returncode == 1
    assert "more than the baseline's" in grown.stdout
    assert (tmp_path / "memory-report.html").exists()


def test_the_pytest_example_passes_and_fails(shell, repository, build):
    example = repository / "examples/ci/test_memory_budget.py"
    command = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", example)
    program = f"'{build}/fake_cuda/fake_train' --steps 20"
    assert "2 passed" in shell(*command, TRAIN_COMMAND=program).stdout
    leaky = shell(*command, TRAIN_COMMAND=f"{program} --leak 512M").stdout
    assert "2 failed" in leaky
    assert "over the budget of 4,096 MiB" in leaky
