"""Print how well `whatif` predicts a folder of real PyTorch snapshots.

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

    def whatif(self, names: list[str], *options: object) -> Any:
        return json.loads(self.run("whatif", "--json", *map(self.imported, names), *options))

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
            answer = snapshots.whatif([name])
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
        answer = snapshots.whatif([plain], "--alloc-conf", truth["alloc_conf"])
        errors.append(error(answer["peak_reserved"], truth["peak_reserved"]))
        print(f"  {twin:40} {errors[-1]:6.2%}")
    if errors:
        print(f"Other settings: worst error of peak reserved {max(errors):.2%} in {len(errors)}\n")


def limits(snapshots: Snapshots) -> None:
    verdicts = []
    for plain, twin in snapshots.twins("limit"):
        truth = snapshots.reference[twin]
        answer = snapshots.whatif([plain], "--limit", truth["limit"])
        verdicts.append(answer["out_of_memory"] == truth.get("out_of_memory", False))
        print(f"  {twin:40} {'right' if verdicts[-1] else 'WRONG'}")
    print(f"Limits: out of memory or not is right in {sum(verdicts)} of {len(verdicts)}\n")


def other_batches(snapshots: Snapshots, known: list[int]) -> None:
    allocated, reserved, held, widths = [], [], [], []
    for name, truth in snapshots.reference.items():
        sources = [re.sub(r"-b\d+", f"-b{batch}", name) for batch in known]
        if "batch" not in truth or name in sources or set(sources) - set(snapshots.reference):
            continue
        answer = snapshots.whatif(sources, "--batch", truth["batch"])
        low, high = answer["peak_reserved_range"]
        allocated.append(error(answer["peak_allocated"], truth["peak_allocated"]))
        reserved.append(error(answer["peak_reserved"], truth["peak_reserved"]))
        held.append(low <= truth["peak_reserved"] <= high)
        widths.append((high - low) / truth["peak_reserved"])
        print(
            f"  {name:24} allocated {allocated[-1]:5.2%}  reserved {reserved[-1]:6.2%}  "
            f"{truth['peak_reserved'] // MIB:6} {'in' if held[-1] else 'NOT IN'} "
            f"{low // MIB} to {high // MIB} MiB"
        )
    if held:
        print(
            f"From batch {known}: worst error of peak allocated {max(allocated):.2%}; of peak "
            f"reserved {max(reserved):.1%}, median {statistics.median(reserved):.2%}; the range "
            f"holds {sum(held)} of {len(held)}, median width {statistics.median(widths):.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vramtrace", type=Path, default=Path("build/bin/vramtrace"))
    parser.add_argument("--known", type=int, nargs="+", default=[16, 32], metavar="BATCH")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        snapshots = Snapshots(arguments.vramtrace, arguments.folder, Path(scratch))
        as_recorded(snapshots)
        other_settings(snapshots)
        limits(snapshots)
        other_batches(snapshots, arguments.known)


if __name__ == "__main__":
    main()
