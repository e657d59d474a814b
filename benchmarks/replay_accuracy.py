"""Print how well `whatif` and `fit` predict a folder of real PyTorch snapshots.

The folder holds NAME.pickle or NAME.pickle.xz files, and a reference.json with PyTorch's own
counters for each NAME. A run at batch 50 is named PROGRAM-b50 with any further words after it.
A twin adds one last word, and its reference has an "alloc_conf" or a "limit".
"""

import argparse
import json
import lzma
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MIB = 2**20


class Snapshots:
    def __init__(self, binary: Path, folder: Path, scratch: Path) -> None:
        self.binary, self.folder, self.scratch = binary, folder, scratch
        self.reference: dict[str, Any] = json.loads((folder / "reference.json").read_text())

    def imported(self, name: str) -> Path:
        path = self.scratch / f"{name}.db"
        if not path.exists():
            source = self.folder / f"{name}.pickle"
            if not source.exists():
                packed = source.with_suffix(".pickle.xz")
                source = self.scratch / source.name
                source.write_bytes(lzma.decompress(packed.read_bytes()))
            batch = self.reference[name].get("batch")
            self.run("import", source, "-o", path, *(["--batch", batch] if batch else []))
        return path

    def run(self, *arguments: object) -> str:
        command = [str(word) for word in (self.binary, *arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def ask(self, verb: str, names: list[str], *options: object) -> Any:
        return json.loads(self.run(verb, "--json", *map(self.imported, names), *options))

    def predictable(self, known: tuple[int, int]) -> Iterator[tuple[str, list[str]]]:
        """Each run at another batch size, with the runs of its program at the known ones."""
        for name, truth in self.reference.items():
            sources = [re.sub(r"-b\d+", f"-b{batch}", name) for batch in known]
            if "batch" in truth and name not in sources and set(sources) <= set(self.reference):
                yield name, sources

    def twins(self, key: str) -> list[tuple[str, str]]:
        """Each twin whose reference has the key, after the name of its plain run."""
        pairs = [(name.rpartition("-")[0], name) for name in self.reference]
        return [(a, b) for a, b in pairs if a in self.reference and key in self.reference[b]]


def error(predicted: int, true: int) -> float:
    return abs(predicted - true) / true


def as_recorded(snapshots: Snapshots) -> None:
    exact, total = 0, 0
    for name, truth in snapshots.reference.items():
        try:
            answer = snapshots.ask("whatif", [name])
        except subprocess.CalledProcessError as refusal:
            print(f"  {name}: {refusal.stderr.strip()}")
            continue
        total += 1
        if answer["peak_reserved"] == truth["peak_reserved"] and answer["replay"]["matched"]:
            exact += 1
        else:
            print(f"  {name}: {answer['peak_reserved']} for {truth['peak_reserved']}")
    print(f"As recorded: peak reserved is exact in {exact} of {total}\n")


def other_settings(snapshots: Snapshots) -> None:
    errors = []
    for plain, twin in snapshots.twins("alloc_conf"):
        truth = snapshots.reference[twin]
        answer = snapshots.ask("whatif", [plain], "--alloc-conf", truth["alloc_conf"])
        errors.append(error(answer["peak_reserved"], truth["peak_reserved"]))
        print(f"  {twin:40} {errors[-1]:6.2%}")
    if errors:
        print(f"Other settings: worst error of peak reserved {max(errors):.2%} in {len(errors)}\n")


def limits(snapshots: Snapshots) -> None:
    verdicts = []
    for plain, twin in snapshots.twins("limit"):
        truth = snapshots.reference[twin]
        answer = snapshots.ask("whatif", [plain], "--limit", truth["limit"])
        verdicts.append(answer["out_of_memory"] == truth.get("out_of_memory", False))
        print(f"  {twin:40} {'right' if verdicts[-1] else 'WRONG'}")
    print(f"Limits: out of memory or not is right in {sum(verdicts)} of {len(verdicts)}\n")


def other_batches(snapshots: Snapshots, pairs: list[tuple[int, int]], verbose: bool) -> None:
    allocated, reserved, held, widths = [], [], [], []
    for name, sources in (case for known in pairs for case in snapshots.predictable(known)):
        truth = snapshots.reference[name]
        answer = snapshots.ask("whatif", sources, "--batch", truth["batch"])
        low, high = answer["peak_reserved_range"]
        allocated.append(error(answer["peak_allocated"], truth["peak_allocated"]))
        reserved.append(error(answer["peak_reserved"], truth["peak_reserved"]))
        held.append(low <= truth["peak_reserved"] <= high)
        widths.append((high - low) / truth["peak_reserved"])
        if verbose:
            print(
                f"  {name:24} allocated {allocated[-1]:5.2%}  reserved {reserved[-1]:6.2%}  "
                f"{truth['peak_reserved'] // MIB:6} {'in' if held[-1] else 'NOT IN'} "
                f"{low // MIB} to {high // MIB} MiB"
            )
    if held:
        print(
            f"From batch {pairs}: worst error of peak allocated {max(allocated):.2%}; of peak "
            f"reserved {max(reserved):.1%}, median {statistics.median(reserved):.2%}; the range "
            f"holds {sum(held)} of {len(held)}, median width {statistics.median(widths):.1%}\n"
        )


def safe_batches(snapshots: Snapshots, known: tuple[int, int]) -> None:
    """Finds a limit at which `fit` calls a recorded size safe, and replays that recording there."""
    verdicts = []
    for name, sources in snapshots.predictable(known):
        truth = snapshots.reference[name]
        low, high = truth["peak_allocated"] // 2, truth["peak_reserved"] * 2
        while high - low > high // 200:
            middle = (low + high) // 2
            safe = snapshots.ask("fit", sources, "--limit", middle)["safe_batch"]
            low, high = (low, middle) if safe >= truth["batch"] else (middle, high)
        if snapshots.ask("fit", sources, "--limit", high)["safe_batch"] == truth["batch"]:
            answer = snapshots.ask("whatif", [name], "--limit", high)
            verdicts.append(not answer["out_of_memory"])
            print(f"  {name:24} under {high // MIB:6} MiB {'fits' if verdicts[-1] else 'FAILS'}")
    print(f"Safe batch: its own recording fits in a replay in {sum(verdicts)} of {len(verdicts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vramtrace", type=Path, default=Path("build/bin/vramtrace"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        snapshots = Snapshots(arguments.vramtrace, arguments.folder, Path(scratch))
        as_recorded(snapshots)
        other_settings(snapshots)
        limits(snapshots)
        other_batches(snapshots, [(16, 32)], verbose=True)
        other_batches(snapshots, [(16, 50), (32, 50), (32, 64), (50, 64), (64, 96)], verbose=False)
        safe_batches(snapshots, (16, 32))


if __name__ == "__main__":
    main()
