"""What the seeded tests share: their options, their loop and their report.

A run is a series of short rounds. Each has shops and random numbers of its own,
so a failing round can be repeated alone.
"""

import argparse
import itertools
import random
import sys

from database import Database

MAX_EXTRA_ROUNDS = 200


def option_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dsn", required=True, help="an empty database with stock")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    return parser


def add_round_options(parser):
    parser.add_argument("--rounds", type=int, default=10, help="the least to play")
    parser.add_argument("--first-round", type=int, default=1)
    parser.add_argument(
        "--no-coverage",
        dest="coverage",
        action="store_false",
        help="do not go on until every answer has been reached",
    )


def play(options, round_class, coverage):
    """Play rounds until there were enough and they reached every answer."""
    database = Database(options.dsn)
    database.require_unused()
    finished = 0
    for played in itertools.count(1):
        number = options.first_round + played - 1
        rng = random.Random(f"{options.seed}/{number}")
        this = round_class(options, database, rng, f"{options.seed}-{number}", coverage)
        try:
            finished += this.play()
        except Exception:
            print("The last calls:", *this.log, sep="\n  ", file=sys.stderr)
            again = (
                f"--seed {options.seed} --first-round {number} --rounds 1 --no-coverage"
            )
            print(f"To repeat this round: {again}", file=sys.stderr)
            raise
        missing = sorted(coverage.missing) if options.coverage else []
        if finished >= options.rounds and not missing:
            break
        if played >= 2 * options.rounds + MAX_EXTRA_ROUNDS:
            sys.exit(
                f"seed {options.seed}: finished {finished} rounds, missed {missing}"
            )
    reached = coverage.required - len(coverage.missing)
    print(
        f"seed {options.seed}: {coverage.calls} calls in {played} rounds"
        f" ({played - finished} cut short),"
        f" {reached} of {coverage.required} answers reached"
    )
