"""Ten minutes of whole orders with upkeep on.

The machine's speed drifts too much to compare minutes that are far apart.  So the last
minute is run in short turns with the second minute of a younger server.
"""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from bench import pgbench, stock
from bench.lab import SERVER_SETTINGS, Lab, Options
from bench.pgbench import Workload
from bench.plan import Group, Row, Run, Target, ratio
from bench.postgres import private_cluster
from bench.results import Sample, summarise
from bench.shop import HOT, Shop, check_sold
from bench.workloads import NEW_KEY

MINUTES = 10
TURNS = 12  # in a minute

# With these left out, the server has its defaults.
UPKEEP = ("autovacuum", "checkpoint_timeout", "min_wal_size", "max_wal_size")

WHOLE_ORDERS = Workload(
    f"""{NEW_KEY}\\set luck random(1, 1000)
    \\if :luck <= 100
        SELECT outcome FROM stock.place_order(:key, '{HOT}', ttl => '10 s');
    \\else
        SELECT outcome FROM stock.place_order(:key, '{HOT}');
        SELECT outcome FROM stock.begin_payment(:key, :key);
        SELECT outcome FROM stock.confirm_payment(:key, :key);
        SELECT outcome FROM stock.ship(:key);
    \\endif
    \\if :luck = 1
        SELECT outcome FROM stock.increment('{HOT}', 900);
    \\endif"""
)

SIZES = """SELECT sum(pg_table_size(oid)), sum(pg_indexes_size(oid)) FROM pg_class
           WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r' """


class Server:
    """A shop under load, whose minutes can be measured in parts."""

    def __init__(self, shop: Shop, load: pgbench.Pgbench, scale: float) -> None:
        self.shop = shop
        self.suspended = shop.database.cluster.suspended
        self._load = load
        self._scale = scale
        self._spans: dict[int, list[tuple[float, float]]] = defaultdict(list)
        self._wal: dict[int, float] = defaultdict(float)
        self._sizes: dict[int, Sample] = {}

    def run(self, minute: int, share: float = 1) -> None:
        start, before = time.time(), self.shop.counters()
        time.sleep(60 * share * self._scale)
        self._spans[minute].append((start, time.time()))
        self._wal[minute] += self.shop.counters()["wal"] - before["wal"]
        tables, indexes = self.shop.database.rows(SIZES)[0]
        self._sizes[minute] = {
            "table_mb": int(tables) / 2**20,
            "index_mb": int(indexes) / 2**20,
        }

    def finish(self) -> dict[int, Sample]:
        """Checks the shop, and returns a sample for each minute."""
        check_sold(
            self._load.stop(),
            stored=self.shop.database.value("SELECT count(*) FROM stock.orders"),
        )
        self.shop.audit()
        samples = {}
        for minute, spans in self._spans.items():
            latencies = [ms for span in spans for ms in self._load.latencies_ms(*span)]
            samples[minute] = (
                summarise(latencies, sum(end - start for start, end in spans))
                | {"wal": self._wal[minute] / len(latencies)}
                | self._sizes[minute]
            )
        return samples


@contextmanager
def new_server(options: Options) -> Iterator[Server]:
    settings = {k: v for k, v in SERVER_SETTINGS.items() if k not in UPKEEP}
    with private_cluster(settings) as cluster, ExitStack() as cleanup:
        shop = stock.hot_item(Lab(cluster, options, cleanup))
        with pgbench.steady_load(shop.database, WHOLE_ORDERS) as load:
            yield Server(shop, load, options.scale)


def endure(options: Options) -> dict[str, Sample]:
    """One round, as a sample for each row."""
    with new_server(options) as old, ExitStack() as cleanup:
        for minute in range(1, MINUTES):
            old.run(minute)
        with old.suspended():
            young = cleanup.enter_context(new_server(options))
            young.run(1)
        for _ in range(TURNS):
            with young.suspended():
                old.run(MINUTES, 1 / TURNS)
            with old.suspended():
                young.run(2, 1 / TURNS)
        with old.suspended():
            beside = young.finish()[2]
        minutes = old.finish()
    return {f"minute-{n}": s for n, s in minutes.items()} | {"young": beside}


def runs_by_round(lab: Lab) -> Callable[[int], dict[str, Sample]]:
    """The rows of a round share one run."""
    return cache(lambda _: endure(lab.options))


def row(name: str, label: str) -> Row:
    def prepare(lab: Lab) -> Run:
        rounds = itertools.count()
        return lambda _: lab.shared(runs_by_round)(next(rounds))[name]

    return Row(name, label, prepare)


GROUPS = [
    Group(
        "endurance",
        [row(f"minute-{n}", f"Minute {n}") for n in range(1, MINUTES + 1)]
        + [row("young", "Minute 2, in turns with minute 10")],
        [
            Target(
                "The tenth minute of whole orders, against the second, in turns",
                ratio("minute-10", "young"),
                at_least=0.9,
            ),
            Target(
                "The same, against its own second minute, drift included",
                ratio("minute-10", "minute-2"),
            ),
        ],
        metrics=("rate", "p50", "p99", "wal", "table_mb", "index_mb"),
        timed=False,
    ),
]
