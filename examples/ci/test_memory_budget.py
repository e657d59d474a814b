"""A GPU memory budget as pytest tests: pytest examples/ci

The program is recorded once, in a process of its own. Set TRAIN_COMMAND and MEMORY_BUDGET to try
another program, or copy this file and edit the defaults.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

TRAIN = Path(__file__).resolve().parent.parent / "workloads" / "train.py"
COMMAND = shlex.split(os.environ.get("TRAIN_COMMAND", "")) or [sys.executable, str(TRAIN)]
BUDGET = os.environ.get("MEMORY_BUDGET", "4G")


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("memory")
    subprocess.run(["vramtrace", "run", "-o", str(folder), "--", *COMMAND], check=True)
    return folder


def test_peak_is_within_the_budget(run: Path) -> None:
    command = ["vramtrace", "check", str(run), "--max-peak", BUDGET]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_nothing_leaks(run: Path) -> None:
    report = json.loads(subprocess.check_output(["vramtrace", "report", str(run), "--json"]))
    findings = [finding for process in report["processes"] for finding in process["findings"]]
    assert [finding["text"] for finding in findings if finding["kind"] == "leak"] == []
