"""Results as Markdown tables, padded so that they read well in a terminal too."""

import math
from collections.abc import Iterable

from bench.groups import GROUPS
from bench.groups.orders import CLIENT_COUNTS
from bench.plan import Group, Target
from bench.precision import margin
from bench.results import Result

COLUMNS = {
    "rate": "a second",
    "p50": "p50 ms",
    "p99": "p99 ms",
    "wal": "WAL bytes",
    "xids": "transaction ids",
    "cpu": "server CPU µs",
    "router_cpu": "router CPU µs",
    "client_cpu": "client CPU µs",
    "meanwhile": "placed a second meanwhile",
    "ms": "ms",
    "instructions": "instructions",
    "early": "MB after 100,000 calls",
    "late": "MB after 1,000,000 calls",
    "peak": "MB at the peak",
    "disk": "bytes on disk",
    "tables": "in tables",
    "indexes": "in indexes",
    "buffers": "buffers",
    "shop_buffers": "with a filter on `shop`",
    "seconds": "seconds",
    "table_mb": "MB in tables",
    "index_mb": "MB in indexes",
}


def number(value: float) -> str:
    """Three significant digits."""
    if value == 0:
        return "0"
    digits = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def table(heading: list[str], body: list[list[str]]) -> str:
    """The first column is text, the others are figures."""
    widths = [max(3, *map(len, column)) for column in zip(heading, *body)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [heading, rule, *body]))


def cell(result: Result, row: str, metric: str, first: bool) -> str:
    """A row's first figure comes with the range of its runs."""
    if not result.samples.get(row):
        absent = "not installed" if row in result.samples else "not run"
        return absent if first else ""
    median, values = result.median(row, metric), result.values(row, metric)
    if median is None:
        return ""
    if first and len(values) > 1:
        return f"{number(median)} ({number(min(values))}–{number(max(values))})"
    return number(median)


def sweep_lines() -> dict[str, str]:
    """The labels by contender.  The sweep's rows are named CONTENDER-CLIENTS."""
    return {row.name.partition("-")[0]: row.label for row in GROUPS["sweep"].rows}


def group_table(group: Group, result: Result) -> str:
    if group.name == "sweep":
        return table(
            ["Orders a second, by clients", *map(str, CLIENT_COUNTS)],
            [
                [
                    label,
                    *(cell(result, f"{name}-{n}", "rate", True) for n in CLIENT_COUNTS),
                ]
                for name, label in sweep_lines().items()
            ],
        )
    return table(
        ["", *(COLUMNS[metric] for metric in group.metrics)],
        [
            [
                row.label,
                *(
                    cell(result, row.name, m, m == group.metrics[0])
                    for m in group.metrics
                ),
            ]
            for row in group.rows
        ],
    )


def targets(results: dict[str, Result]) -> list[tuple[Target, Result]]:
    return [
        (target, results[name])
        for name, group in GROUPS.items()
        if name in results
        for target in group.targets
    ]


def measured(target: Target, result: Result) -> str:
    figure, share = target.figure(result), margin(target, result)
    if figure is None:
        return "not measured"
    spread = f" ± {share:.0%}" if share is not None and share >= 0.005 else ""
    return number(figure) + target.unit + spread


def bound(target: Target) -> str:
    if target.at_least is not None:
        return f"≥ {target.at_least:g}{target.unit}"
    if target.at_most is not None:
        return f"≤ {target.at_most:,g}{target.unit}"
    return ""


def target_table(results: dict[str, Result]) -> str:
    body = [
        [
            t.text,
            measured(t, result),
            bound(t),
            "" if (figure := t.figure(result)) is None else t.verdict(figure),
        ]
        for t, result in targets(results)
    ]
    return table(["", "measured", "target", ""], body) if body else ""


def distinct(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))
