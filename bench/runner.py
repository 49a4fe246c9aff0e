"""Runs a group: every row in turn, round after round."""

import datetime
import sys
from contextlib import ExitStack

from bench.lab import Lab, Options
from bench.plan import Group, Row, Run
from bench.postgres import Cluster
from bench.results import Result, Sample
from bench.system import (
    ROOT,
    Failure,
    NotInstalled,
    describe_machine,
    flush_ms,
    output_of,
)

WAL_SEGMENTS = 64


def current_commit() -> str:
    try:
        return output_of("git", "-C", ROOT, "describe", "--always", "--dirty")
    except (Failure, FileNotFoundError):
        return "unknown"


def in_turn(rows: list[Row], number: int, rounds: int) -> list[Row]:
    """Each round starts at another row, so that none is always first or last."""
    first = number * len(rows) // rounds
    return [
        r for r in rows[first:] + rows[:first] if not r.once or number == rounds // 2
    ]


def run_group(cluster: Cluster, group: Group, options: Options) -> Result:
    samples: dict[str, list[Sample]] = {row.name: [] for row in group.rows}
    with ExitStack() as cleanup:
        lab = Lab(cluster, options, cleanup)
        if group.timed:
            cluster.prepare_wal(lab.scaled(WAL_SEGMENTS))
        flush = flush_ms()

        runs: dict[str, Run] = {}
        for row in group.rows:
            try:
                runs[row.name] = row.prepare(lab)
            except NotInstalled as missing:
                print(f"{row.name}: {missing} is not installed", file=sys.stderr)

        rows = [row for row in group.rows if row.name in runs]
        for number in range(options.rounds):
            for row in in_turn(rows, number, options.rounds):
                try:
                    sample = runs[row.name](options.duration * group.pace * row.pace)
                except Failure as failure:
                    raise Failure(f"{row.name}: {failure}") from failure
                samples[row.name].append(
                    {k: float(f"{v:.6g}") for k, v in sample.items()}
                )
        for check in lab.final_checks:
            check()

    return Result(
        group=group.name,
        date=datetime.date.today().isoformat(),
        commit=current_commit(),
        machine=describe_machine(),
        flush_ms=round(flush, 3),
        versions=lab.versions,
        duration=options.duration,
        rounds=options.rounds,
        scale=options.scale,
        samples=samples,
    )
