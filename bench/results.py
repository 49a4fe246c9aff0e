"""What a group measured, and the files that keep it."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.system import ROOT, Failure

LATEST = ROOT / "bench/latest"
PUBLISHED = ROOT / "bench/published"

# The figures of one run, by the names in bench.report.COLUMNS.
Sample = dict[str, float]


def summarise(
    latencies_ms: list[float], seconds: float, orders_each: int = 1
) -> Sample:
    if not latencies_ms:
        raise Failure("nothing finished within the run: raise DURATION")
    ordered = sorted(latencies_ms)
    return {
        "rate": len(ordered) * orders_each / seconds,
        "p50": ordered[len(ordered) // 2],
        "p99": ordered[len(ordered) * 99 // 100],
    }


@dataclass
class Result:
    group: str
    date: str
    commit: str
    machine: str
    flush_ms: float
    versions: dict[str, str]
    duration: float
    rounds: int
    scale: float
    # By row.  A peer that is not installed has an empty list.
    samples: dict[str, list[Sample]]

    def values(self, row: str, metric: str) -> list[float]:
        return [
            sample[metric] for sample in self.samples.get(row, []) if metric in sample
        ]

    def median(self, row: str, metric: str) -> float | None:
        values = self.values(row, metric)
        return statistics.median(values) if values else None

    def save(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        text = json.dumps(asdict(self), indent=1)
        (directory / f"{self.group}.json").write_text(text + "\n")


def load(directory: Path) -> dict[str, Result]:
    return {
        path.stem: Result(**json.loads(path.read_text()))
        for path in sorted(directory.glob("*.json"))
    }
