"""Runs the same drop on stock and on the benchmark's one-row shop."""

import sys
from contextlib import ExitStack

import psycopg

from bench import pgbench, stock, workloads
from bench.lab import SERVER_SETTINGS, Lab, Options
from bench.peers import postgres
from bench.postgres import private_cluster
from bench.report import number, table
from bench.system import Failure
from demo import sale
from demo.drop import SKU, TTL, UNITS, Outcome, crowd, follow

STEADY_SECONDS = 2

INTRODUCTION = f"""\
A flash sale: {UNITS:,} units, 64 connections, every commit flushed to disk.
Each checkout keeps its transaction open for 2 ms, as if to save its own rows.
One buyer in five sends the order twice. One in ten never pays, and that order
expires after {TTL}."""


def one_row_drop(lab: Lab) -> Outcome:
    shop = postgres.install(lab.database())
    buying = shop.own(crowd(f"place_order(:key, '{SKU}', 1, '{TTL}')"))
    with pgbench.steady_load(shop.database, buying) as buyers:
        postgres.create_items(shop, [SKU], UNITS)
        return follow(
            shop,
            buyers,
            "a periodic job",
            lambda: shop.database.run("CALL expire_orders()"),
        )


def compare(lab: Lab) -> list[Outcome]:
    print(f"{INTRODUCTION}\n\n1. With stock\n")
    both = [sale.run(lab)]
    print(
        "\n2. The same crowd on a hand-written UPDATE of one row, with no sale rules\n"
    )
    both.append(one_row_drop(lab))

    print(
        f"\n3. Nothing but orders, for {STEADY_SECONDS} s each, with units to spare\n",
        flush=True,
    )
    steady = [
        open_shop(lab).measure(lab, workloads.ORDER, STEADY_SECONDS)["rate"]
        for open_shop in (stock.hot_item, postgres.hot_item("update"))
    ]

    summary = [
        ["Sold and paid", *(f"{o.sold:,}" for o in both)],
        ["Expired and resold", *(f"{o.expired:,}" for o in both)],
        ["Oversold", *(f"{o.oversold:,}" for o in both)],
        ["Problems that the audit found", *(f"{o.problems:,}" for o in both)],
        ["Orders a second in the drop", *(number(o.rate) for o in both)],
        ["Orders a second, nothing but orders", *map(number, steady)],
    ]
    print(table(["", "stock", "one row"], summary))
    print('\nThese rates are from one short run. "make bench" measures with more care.')
    return both


def main() -> None:
    settings = SERVER_SETTINGS | {"shared_buffers": "128MB"}
    with private_cluster(settings) as cluster, ExitStack() as cleanup:
        outcomes = compare(Lab(cluster, Options(), cleanup))
    if any(outcome.oversold or outcome.problems for outcome in outcomes):
        raise Failure("units were oversold, or the audit is not empty")


if __name__ == "__main__":
    try:
        main()
    except (Failure, psycopg.Error) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
