"""The terms in which bench/groups says what to measure."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch

from bench.lab import Lab
from bench.results import Result, Sample

# Makes one run, of about so many seconds if its length is free, and checks it.
Run = Callable[[float], Sample]
Prepare = Callable[[Lab], Run]
Figure = Callable[[Result], float | None]


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    prepare: Prepare
    pace: float = 1  # its share of the group's run length
    once: bool = False  # too long to repeat in every round


@dataclass(frozen=True)
class Target:
    text: str
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"
    headline: bool = False  # whether the README shows it

    def verdict(self, figure: float) -> str:
        if self.at_least is not None:
            return "met" if figure >= self.at_least else "missed"
        if self.at_most is not None:
            return "met" if figure <= self.at_most else "missed"
        return ""


@dataclass(frozen=True)
class Group:
    name: str
    rows: list[Row]
    targets: list[Target] = field(default_factory=list)
    metrics: tuple[str, ...] = ("rate", "p50", "p99", "wal", "cpu")
    pace: float = 2 / 3  # its share of DURATION
    timed: bool = True  # in the shared cluster, which then needs WAL files made ahead


def runs_of(result: Result, rows: str, metric: str) -> list[list[float]]:
    """The values of each measured row whose name matches a pattern."""
    matches = (result.values(r, metric) for r in result.samples if fnmatch(r, rows))
    return [values for values in matches if values]


def highest(rows: str, metric: str) -> Figure:
    def figure(result: Result) -> float | None:
        medians = [statistics.median(runs) for runs in runs_of(result, rows, metric)]
        return max(medians) if medians else None

    return figure


def quotient(top: Figure, bottom: Figure) -> Figure:
    def figure(result: Result) -> float | None:
        above, below = top(result), bottom(result)
        return None if above is None or not below else above / below

    return figure


def by_round(above: list[float], below: list[float]) -> float:
    """The runs of one round are close in time, so most of the drift cancels out."""
    if len(above) != len(below):  # one of the rows ran only once
        return statistics.median(above) / statistics.median(below)
    return statistics.median(a / b for a, b in zip(above, below))


def ratio(rows: str, against: str, metric: str = "rate") -> Figure:
    """Where a pattern matches several rows, the highest of them counts."""

    def figure(result: Result) -> float | None:
        others = [values for values in runs_of(result, against, metric) if all(values)]
        ours = runs_of(result, rows, metric)
        if not ours or not others:
            return None
        return max(min(by_round(above, below) for below in others) for above in ours)

    return figure
