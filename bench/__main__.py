"""Measures stock against its peers and its targets."""

import argparse
import fnmatch
import math
import sys
import time
from dataclasses import replace

import psycopg

from bench import chart, report, results
from bench.groups import GROUPS
from bench.lab import SERVER_SETTINGS, Options
from bench.plan import Group
from bench.postgres import private_cluster
from bench.runner import run_group
from bench.system import ROOT, Failure, NotInstalled, require


def select_group(text: str) -> Group:
    """Reads GROUP or GROUP:PATTERN+PATTERN..."""
    name, _, choice = text.strip().partition(":")
    if name not in GROUPS:
        raise argparse.ArgumentTypeError(f"no group {name!r} among {', '.join(GROUPS)}")
    group = GROUPS[name]
    known = [row.name for row in group.rows]
    chosen: list[str] = []
    for pattern in (choice or "*").split("+"):
        if not (matches := fnmatch.filter(known, pattern)):
            raise argparse.ArgumentTypeError(
                f"no row {pattern!r} among {', '.join(known)}"
            )
        chosen += matches
    return replace(group, rows=[row for row in group.rows if row.name in chosen])


def selection(text: str) -> list[Group]:
    return [select_group(word) for word in text.split(",")]


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def parse_arguments() -> tuple[list[Group], Options]:
    parser = argparse.ArgumentParser(
        "bench/run", description=__doc__, epilog=f"Groups: {', '.join(GROUPS)}."
    )
    add = parser.add_argument
    add(
        "--only",
        type=selection,
        default=list(GROUPS.values()),
        metavar="GROUP[:ROW+...],...",
    )
    add(
        "--duration",
        type=positive,
        default=Options.duration,
        help="seconds of the longest runs",
    )
    add("--rounds", type=count, default=Options.rounds, help="runs of each row")
    add(
        "--scale",
        type=positive,
        default=Options.scale,
        help="factor on every size, for a trial",
    )
    add("--perf", metavar="FILE", help="profile of the last run")
    arguments = vars(parser.parse_args())
    if arguments["perf"]:
        try:
            require("perf")
        except NotInstalled:
            parser.error("perf is not installed")
    return arguments.pop("only"), Options(**arguments)


def keep(group: Group, result: results.Result) -> None:
    if group == GROUPS[group.name]:
        result.save(results.LATEST)
    if group == GROUPS["sweep"]:
        path = results.LATEST / "performance.svg"
        path.write_text(chart.draw(result))
        print(f"The chart is in {path.relative_to(ROOT)}.")


def main() -> int:
    groups, options = parse_arguments()
    measured, failed = {}, []
    if options.scale != 1:
        print(f"A trial: sizes are {options.scale:g} times what the labels say.\n")

    with private_cluster(SERVER_SETTINGS) as cluster:
        for group in groups:
            print(f"== {group.name}", flush=True)
            start = time.monotonic()
            try:
                measured[group.name] = result = run_group(cluster, group, options)
            except (Failure, psycopg.Error) as error:
                print(f"FAILED: {error}\n", file=sys.stderr)
                failed.append(group.name)
                continue
            print(report.group_table(group, result))
            if options.perf is None:
                keep(group, result)
            print(f"({time.monotonic() - start:.0f} s)\n", flush=True)

    if targets := report.target_table(measured):
        print(targets)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
