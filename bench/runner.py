"""Runs a group: every row in turn, round after round."""

import datetime
import sys
from contextlib import ExitStack

from bench.lab import Lab, Options
from bench.plan import Group, Row, Run
from bench.postgres import Cluster
from bench.precision import is_precise
from bench.results import Result
from bench.system import (
    ROOT,
    Failure,
    NotInstalled,
    describe_machine,
    flush_ms,
    output_of,
)

WAL_SEGMENTS = 64

# A group whose ratios are still imprecise goes on, up to so many times ROUNDS.
PERSISTENCE = 3


def current_commit() -> str:
    try:
        return output_of("git", "-C", ROOT, "describe", "--always", "--dirty")
    except (Failure, FileNotFoundError):
        return "unknown"


def in_turn(rows: list[Row], number: int, rounds: int) -> list[Row]:
    """Each round starts at another row, so that none is always first or last."""
    first = number * len(rows) // rounds % len(rows)
    return [
        r for r in rows[first:] + rows[:first] if not r.once or number == rounds // 2
    ]


def has_enough(group: Group, result: Result, options: Options) -> bool:
    if result.rounds >= options.rounds * PERSISTENCE:
        return True
    return result.rounds >= options.rounds and is_precise(group, result)


def run_group(cluster: Cluster, group: Group, options: Options) -> Result:
    with ExitStack() as cleanup:
        lab = Lab(cluster, options, cleanup)
        if group.timed:
            cluster.admin.run("CHECKPOINT")
            lab.timed_clusters.append(cluster)
        result = Result(
            group=group.name,
            date=datetime.date.today().isoformat(),
            commit=current_commit(),
            machine=describe_machine(),
            flush_ms=round(flush_ms(), 3),
            versions=lab.versions,
            duration=options.duration,
            rounds=0,
            scale=options.scale,
            samples={row.name: [] for row in group.rows},
        )

        runs: dict[str, Run] = {}
        for row in group.rows:
            try:
                runs[row.name] = row.prepare(lab)
            except NotInstalled as missing:
                print(f"{row.name}: {missing} is not installed", file=sys.stderr)

        rows = [row for row in group.rows if row.name in runs]
        while rows and not has_enough(group, result, options):
            for row in in_turn(rows, result.rounds, options.rounds):
                for timed in lab.timed_clusters:
                    timed.prepare_wal(lab.scaled(WAL_SEGMENTS))
                try:
                    sample = runs[row.name](options.duration * group.pace * row.pace)
                except Failure as failure:
                    raise Failure(f"{row.name}: {failure}") from failure
                result.samples[row.name].append(
                    {k: float(f"{v:.6g}") for k, v in sample.items()}
                )
            result.rounds += 1
        for check in lab.final_checks:
            check()
    return result
