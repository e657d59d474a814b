"""Records the catalog's programs, many at a time: record.py FOLDER [PATTERN...].

Each gets FOLDER/NAME with its recording, command.txt, stdout.txt, stderr.txt and status.txt.
"""

import concurrent.futures
import contextlib
import fnmatch
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import catalog

ROOT = Path(__file__).resolve().parents[2]
WARM = ROOT / "tests/gpu/warm"
TIMEOUT_S = 150
os.environ.setdefault("OMP_NUM_THREADS", "2")


class Card:
    """Lets jobs start while their memory fits."""

    def __init__(self):
        query = [
            "nvidia-smi",
            "-i",
            "0",
            "--query-gpu=memory.free",
            "--format=csv,noheader,nounits",
        ]
        self.size = self.free = int(subprocess.check_output(query)) / 1024 * 0.95
        self.changed = threading.Condition()

    def take(self, gib):
        with self.changed:
            self.changed.wait_for(lambda: self.free >= min(gib, self.size - 1e-6))
            self.free -= gib

    def give(self, gib):
        with self.changed:
            self.free += gib
            self.changed.notify_all()


def prepare_programs(folder):
    shutil.copytree(ROOT / "examples/workloads", folder, dirs_exist_ok=True)
    for source in ROOT / "examples/cudnn/convolution.c", ROOT / "tests/gpu/families.c":
        copy = shutil.copy(source, folder)
        subprocess.run([ROOT / "examples/cudnn/build.sh", folder / source.stem, copy], check=True)


@contextlib.contextmanager
def warm_python(programs, script):
    """Makes programs/SCRIPT.warm/python, which starts the script with PyTorch already imported."""
    folder = programs / f"{script}.warm"
    folder.mkdir()
    stand_in = shlex.join([sys.executable, "-I", str(WARM / "ask.py"), str(folder / "socket")])
    (folder / "python").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
    (folder / "python").chmod(0o755)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        variables = {
            "PYTHONPATH": str(WARM),
            "WARM_IMPORTS": "torch torchvision",
            "WARM_LISTENER": str(listener.fileno()),
        }
        server = subprocess.Popen(
            [sys.executable, script, "room for a command line " * 20],
            env={**os.environ, **variables},
            cwd=programs,
            pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    try:
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def search_path(job, programs):
    """PyTorch reads some of its variables on import, so a job that sets any starts afresh."""
    scripts = [word for word in job.command if word in catalog.PYTORCH_SCRIPTS]
    if job.fresh or not scripts or any("TORCH" in name for name in job.env):
        return os.environ["PATH"]
    return f"{programs / scripts[0]}.warm:{os.environ['PATH']}"


def plugin_path():
    variables = json.loads(subprocess.check_output(["vramtrace", "doctor", "--env", "--json"]))
    return variables["CUDA_INJECTION64_PATH"]


def record(job, folder, programs, timeout=TIMEOUT_S):
    out = folder / job.name
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)

    def fill(text, place=str(out)):
        text = text.replace("{out}", place)
        return text.replace("{plugin}", plugin_path()) if "{plugin}" in text else text

    shown = [f"{name}={value}" for name, value in job.env.items()] + job.command
    command = shlex.join(shown).replace("'{out}'", job.name).replace("{out}", job.name)
    (out / "command.txt").write_text(command + "\n")
    variables = {name: fill(value) for name, value in job.env.items()}
    started = time.monotonic()
    with open(out / "stdout.txt", "w") as stdout, open(out / "stderr.txt", "w") as stderr:
        process = subprocess.Popen(
            [fill(word) for word in job.command],
            env={**os.environ, **variables, "PATH": search_path(job, programs)},
            cwd=programs,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    (out / "status.txt").write_text(f"{process.wait()}\n")
    print(
        f"{job.name}: status {process.returncode}, {time.monotonic() - started:.0f} s", flush=True
    )


def run_stage(jobs, folder, programs):
    card = Card()

    def when_it_fits(job):
        card.take(job.gib)
        try:
            record(job, folder, programs)
        finally:
            card.give(job.gib)

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(when_it_fits, [job for job in jobs if not job.alone]))
    for job in jobs:
        if job.alone:
            record(job, folder, programs)


def main(folder, patterns):
    def chosen(jobs):
        return [job for job in jobs if any(fnmatch.fnmatch(job.name, p) for p in patterns)]

    programs = folder / "programs"
    shutil.rmtree(programs, ignore_errors=True)
    prepare_programs(programs)
    first, *rest = catalog.STAGES
    with contextlib.ExitStack() as stack:
        for script in catalog.PYTORCH_SCRIPTS:
            stack.enter_context(warm_python(programs, script))
        run_stage(chosen(first), folder, programs)
        background = stack.enter_context(concurrent.futures.ThreadPoolExecutor())
        for job in chosen(catalog.BACKGROUND):
            background.submit(record, job, folder, programs, timeout=600)
        for stage in rest:
            run_stage(chosen(stage), folder, programs)
    shutil.rmtree(programs)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["*"])
