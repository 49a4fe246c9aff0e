"""Publishes the latest result of each group, and rewrites the docs' figures from them.

A block runs from the line <!-- bench:NAME --> to the line <!-- /bench:NAME -->.
"""

import re
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

from bench import chart, report, results
from bench.groups import GROUPS
from bench.report import distinct, table
from bench.results import Result
from bench.system import ROOT, Failure

CHART = "docs/performance.svg"
TABLES = "bench/results.md"
BLOCK = re.compile(r"^(<!-- bench:(\w+) -->\n).*?^(<!-- /bench:\2 -->)", re.M | re.S)


def machines(runs: Iterable[Result]) -> str:
    """The machine of most groups, and which groups ran on another."""
    groups: dict[str, list[str]] = {}
    for run in runs:
        groups.setdefault(run.machine, []).append(f"`{run.group}`")
    usual, *others = sorted(groups, key=lambda machine: -len(groups[machine]))
    return usual + "".join(f"\n({distinct(groups[m])}: {m})" for m in others)


def hardware(published: dict[str, Result]) -> str:
    runs = published.values()
    software = distinct(f"{name} {v}" for r in runs for name, v in r.versions.items())
    flush = statistics.median(r.flush_ms for r in runs)
    durations = distinct(f"`DURATION={r.duration:g}`" for r in runs)
    rounds = sorted(r.rounds for r in runs)
    return (
        f"Measured on {machines(runs)}, shared by the servers and their clients.\n"
        f"The disk flushes 8 kB in {flush:.2g} ms. {software}.\n"
        f"Run on {distinct(sorted(r.date for r in runs))} with {durations}, "
        f"in {rounds[0]} to {rounds[-1]} rounds."
    )


def chart_link(path: str) -> str:
    return f"![Orders a second on one item, from 1 to 256 clients]({path})"


def blocks_of_headline(published: dict[str, Result]) -> dict[str, str]:
    shown = [
        (target, result)
        for target, result in report.targets(published)
        if target.headline and target.figure(result) is not None
    ]
    comparison = table(
        ["Durable orders a second", "`stock` ÷ the other"],
        [[target.text, report.measured(target, result)] for target, result in shown],
    )
    source = (
        f"Measured by `make bench` on {machines(result for _, result in shown)},\n"
        "with 64 clients unless it says otherwise, or each side's best for batches.\n"
        "[Performance](docs/performance.md) has the method."
    )
    return {
        "comparison": comparison,
        "chart": chart_link(Path(CHART).name),
        "headline": f"{chart_link(CHART)}\n\n{comparison}\n\n{source}",
    }


def scaling(result: Result) -> str:
    """At a million a second, 1 µs an order is a core, and 1 byte is 1 MB/s."""
    estimate = table(
        [
            "Estimate for 1,000,000 orders a second",
            "shard cores",
            "router cores",
            "WAL MB/s",
        ],
        [
            [
                label,
                *(
                    report.cell(result, row, m, False)
                    for m in ("cpu", "router_cpu", "wal")
                ),
            ]
            for row, label in [
                ("routed-order", "`place_order`"),
                ("routed-batch", "`place_batch`"),
            ]
        ],
    )
    return (
        f"Measured by `make bench ONLY=router` on {result.machine},\n"
        "shared by the router, one shard and the clients.\n"
        "WAL and CPU are for one order.\n\n"
        f"{report.group_table(GROUPS['router'], result)}\n\n{estimate}"
    )


def blocks(published: dict[str, Result]) -> dict[str, str]:
    found = {
        name: report.group_table(group, published[name])
        if name in published
        else f"No figures are published. `make bench ONLY={name}` measures this."
        for name, group in GROUPS.items()
    }
    found["hardware"] = hardware(published)
    found |= blocks_of_headline(published)
    found["scaling"] = found.pop("router")
    if "router" in published:
        found["scaling"] = scaling(published["router"])
    return found


def rewrite_pages(bodies: dict[str, str]) -> None:
    unplaced = set(bodies)

    def fill(block: re.Match[str]) -> str:
        opening, name, closing = block.groups()
        unplaced.discard(name)
        return f"{opening}\n{bodies[name]}\n\n{closing}" if name in bodies else block[0]

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / TABLES]:
        page.write_text(BLOCK.sub(fill, page.read_text()))
    if unplaced:
        raise Failure(f"no page has a block for {', '.join(sorted(unplaced))}")


def main() -> None:
    for name, result in results.load(results.LATEST).items():
        if result.scale == 1:
            result.save(results.PUBLISHED)
        else:
            print(f"Left out {name}: it was a trial at SCALE={result.scale:g}.")

    stored = results.load(results.PUBLISHED)
    published = {name: stored[name] for name in GROUPS if name in stored}
    if not published:
        raise Failure("there are no results: run make bench first")
    if "sweep" in published:
        (ROOT / CHART).write_text(chart.draw(published["sweep"]))
    rewrite_pages(blocks(published))

    for name in GROUPS:
        origin = (
            f"commit {published[name].commit}" if name in published else "no result"
        )
        print(f"{name}: {origin}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench-docs: {failure}")
