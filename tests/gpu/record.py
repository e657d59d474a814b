"""Records the catalog's programs, many at a time: record.py FOLDER [PATTERN...].

Each gets FOLDER/NAME with its recording, command.txt, stdout.txt, stderr.txt and status.txt.
"""

import concurrent.futures
import fnmatch
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import catalog

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 150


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
    started = time.monotonic()
    with open(out / "stdout.txt", "w") as stdout, open(out / "stderr.txt", "w") as stderr:
        process = subprocess.Popen(
            [fill(word) for word in job.command],
            env={**os.environ, "OMP_NUM_THREADS": "2", **{k: fill(v) for k, v in job.env.items()}},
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
    prepare_programs(programs)
    first, *rest = catalog.STAGES
    run_stage(chosen(first), folder, programs)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for job in chosen(catalog.BACKGROUND):
            pool.submit(record, job, folder, programs, timeout=600)
        for stage in rest:
            run_stage(chosen(stage), folder, programs)
    shutil.rmtree(programs)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["*"])
