"""What a call costs in instructions, which do not drift with the machine's speed."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from bench import callgrind, pgbench, results, stock
from bench.groups.orders import LIFE
from bench.lab import SERVER_SETTINGS, Lab
from bench.pgbench import Workload
from bench.plan import Group, Row, Run, Target, ratio
from bench.postgres import Database, private_cluster
from bench.results import Sample
from bench.shop import HOT, PLENTY, check_sold
from bench.system import require
from bench.workloads import NEW_KEY, ORDER, batch

STORED = 50_000
BATCH_SIZE = 500

SETTINGS = SERVER_SETTINGS | callgrind.SETTINGS | {"shared_buffers": "256MB"}

RANDOM_KEY = "(1e18::float8 + random() * 1e18::float8)::bigint::text"

INSERT = Workload(f"{NEW_KEY}INSERT INTO entry (key, at) VALUES (:key, now());")
SOLD_OUT = Workload(f"{NEW_KEY}SELECT outcome FROM stock.place_order(:key, 'gone');")
BATCH = Workload(
    f"""SELECT outcome FROM stock.place_batch((
        SELECT jsonb_agg(jsonb_build_object(
            'order_key', {RANDOM_KEY},
            'lines', '[{{"sku": "{HOT}", "quantity": 1}}]'::jsonb))
        FROM generate_series(1, {BATCH_SIZE})));""",
    orders=BATCH_SIZE,
)

SET_UP = f"""
    CREATE EXTENSION pg_prewarm;
    SELECT stock.create_item('gone', 1);
    SELECT stock.place_order('last', 'gone');
    CREATE TABLE entry (id bigserial PRIMARY KEY, key text UNIQUE, at timestamptz);
    INSERT INTO entry (key, at)
    SELECT {RANDOM_KEY}, now() FROM generate_series(1, {{rows}})"""

# Otherwise the first run would pay for reading what later ones find in memory.
PREWARM = """SELECT count(pg_prewarm(oid)) FROM pg_class
             WHERE relkind IN ('r', 'i')
               AND relnamespace IN ('stock'::regnamespace, 'public'::regnamespace)"""

TALLIES = {
    "inserted": "SELECT count(*) FROM entry",
    "placed": "SELECT sum(reserved + allocated) FROM stock.levels",
    "paid": "SELECT sum(allocated) FROM stock.levels",
    "backordered": "SELECT sum(backordered) FROM stock.levels",
}


class Counter:
    """One database for all rows.  It is loaded and checked without callgrind."""

    def __init__(self, lab: Lab, set_up: str = "") -> None:
        require("valgrind")
        cluster = lab.cleanup.enter_context(private_cluster(SETTINGS))
        self.database: Database = lab.cleanup.enter_context(cluster.database())
        self.shop = stock.install(self.database, [HOT], PLENTY)
        load = batch(clients=1)
        pgbench.repeat(self.database, load, lab.scaled(STORED // load.orders))
        self.database.run(f"{SET_UP.format(rows=lab.scaled(STORED))}; {set_up}")
        self.database.run("VACUUM ANALYZE")
        self.expected = self.tallies()

        callgrind.start(cluster)
        self.database.run(PREWARM)
        lab.final_checks.append(self.check)

    def tallies(self) -> dict[str, int]:
        return {name: int(self.database.value(q)) for name, q in TALLIES.items()}

    def check(self) -> None:
        self.database.cluster.restart()
        for name, count in self.tallies().items():
            check_sold(self.expected[name], **{name: count})
        self.shop.audit()

    def total(self, name: str, workload: Workload, passes: int) -> int:
        """Counts a connection that reads whole answers, and keeps its profile."""
        script = self.shop.own(workload).script.replace("SELECT outcome", "SELECT *")
        alone = replace(workload, script=script, clients=1)
        pgbench.repeat(self.database, alone, passes)
        profile = callgrind.last_profile(self.database.cluster)
        results.LATEST.mkdir(exist_ok=True)
        shutil.copyfile(profile, results.LATEST / f"{name}.callgrind")
        return callgrind.instructions(profile)


def row(
    name: str,
    label: str,
    workload: Workload,
    *raises: str,
    units: int = 1,
    open_counter: Callable[[Lab], Counter] = Counter,
) -> Row:
    """Each order raises the named tallies by its units."""
    # Long enough for the splits of index pages to even out
    short, long = (20, 520) if workload.orders == 1 else (1, 4)

    def prepare(lab: Lab) -> Run:
        counter = lab.shared(open_counter)

        def run(_: float) -> Sample:
            few, many = (counter.total(name, workload, n) for n in (short, long))
            for tally in raises:
                counter.expected[tally] += (short + long) * workload.orders * units
            return {"instructions": (many - few) / (long - short) / workload.orders}

        return run

    return Row(name, label, prepare, once=True)


def budget(text: str, name: str, base: str, limit: float) -> Target:
    figure = ratio(name, base, "instructions")
    return Target(f"Instructions of {text}", figure, at_most=limit)


GROUPS = [
    Group(
        "instructions",
        [
            row("place", "`place_order`", ORDER, "placed"),
            row("life", "Place, begin and confirm", LIFE, "placed", "paid"),
            row("batch", "An order in a batch of 500", BATCH, "placed"),
            row("soldout", "Sold-out refusal", SOLD_OUT),
            row("insert", "One INSERT, two indexes", INSERT, "inserted"),
            row("select", "`SELECT 1`", Workload("SELECT 1;")),
        ],
        [
            budget("`place_order`, against an INSERT", "place", "insert", 1.9),
            budget(
                "place, begin and confirm, against an INSERT", "life", "insert", 5.8
            ),
            budget("an order in a batch, against an INSERT", "batch", "insert", 1.05),
            budget("a sold-out refusal, against `SELECT 1`", "soldout", "select", 3.2),
        ],
        metrics=("instructions",),
        timed=False,
    )
]
