"""Whether an everyday read costs what it returns, and not what the shop has stored."""

from typing import Any

from bench import history
from bench.lab import Lab
from bench.plan import Group, Row, Run, Target
from bench.results import Result, Sample
from bench.shop import HOT
from bench.system import Failure
from bench.workloads import BATCH_SIZE

ORDERS = 2_000_000
SKUS = 1_000_000
FEW = 20

# The few orders that wait to be shipped lie evenly through the history.
FATE = """CASE WHEN n % {gap} = n / {gap} THEN 'paid'
               WHEN n % 29 = 0 THEN 'pending'
               WHEN n % 29 = 1 THEN 'paying'
               WHEN n % 29 = 2 THEN 'cancelled'
               ELSE 'shipped' END"""

# Order 7 was shipped long ago, and is the only one for this SKU.
OLD_ORDER = 7
QUIET_SKU = OLD_ORDER // 2

BLOCKS = ("Shared Hit", "Shared Read", "Temp Read", "Temp Written")


class Archive:
    """A large shop, and the values that the queries look for."""

    def __init__(self, lab: Lab) -> None:
        orders = lab.scaled(ORDERS // BATCH_SIZE) * BATCH_SIZE
        fate = FATE.format(gap=orders // FEW)
        self.database = lab.database()
        shop = history.fill(self.database, orders, orders * SKUS // ORDERS, fate)
        lab.final_checks.append(shop.audit)

        key, moment = self.database.rows(
            f"SELECT key_of({OLD_ORDER}), clock_timestamp()::text"
        )[0]
        self.values = {"key": key, "moment": moment}

        # As in a live shop, the newest orders came after the last VACUUM and ANALYZE.
        for n in range(orders, orders + FEW):
            self.database.run(f"SELECT stock.place_order(key_of({n}), '{HOT}')")

    def buffers(self, query: str, rows: int) -> int:
        """A first run checks the answer, and fills the connection's caches."""
        query = query.format(**self.values)
        if (found := len(self.database.rows(query))) != rows:
            raise Failure(f"{found} rows instead of {rows} from {query}")
        explained: dict[str, Any] = self.database.value(
            f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}"
        )[0]
        return sum(
            explained[phase][f"{kind} Blocks"]
            for phase in ("Planning", "Plan")
            for kind in BLOCKS
        )


def counted(name: str, label: str, queries: dict[str, str], rows: int) -> Row:
    def prepare(lab: Lab) -> Run:
        archive = lab.shared(Archive)

        def run(_: float) -> Sample:
            return {metric: archive.buffers(q, rows) for metric, q in queries.items()}

        return run

    return Row(name, label, prepare, once=True)


def read(name: str, label: str, view: str, rest: str, rows: int) -> Row:
    """rest is what follows WHERE."""
    start = f"SELECT * FROM stock.{view} WHERE"
    queries = {
        "buffers": f"{start} {rest}",
        "shop_buffers": f"{start} shop = 'default' AND {rest}",
    }
    return counted(name, label, queries, rows)


def last_movements(name: str, label: str, sku: object, rows: int) -> Row:
    rest = f"sku = '{sku}' ORDER BY at DESC LIMIT {FEW}"
    return read(name, f"The last {FEW} movements of {label}", "movements", rest, rows)


def since(view: str, column: str) -> Row:
    label = f"The {FEW} {view} since a moment"
    return read(f"{view}.{column}", label, view, f"{column} > '{{moment}}'", FEW)


def look_up(view: str, column: str, rows: int) -> Row:
    value = {
        "sku": QUIET_SKU,
        "order_key": "{key}",
        "payment_ref": "pay_{key}",
        "buyer": f"buyer-{OLD_ORDER}",
    }[column]
    label = f"`{view}` by `{column}`"
    return read(f"{view}.{column}", label, view, f"{column} = '{value}'", rows)


def most_buffers(result: Result) -> float | None:
    runs = (sample for samples in result.samples.values() for sample in samples)
    return max((count for sample in runs for count in sample.values()), default=None)


GROUPS = [
    Group(
        "reads",
        [
            last_movements("last-hot", "the busy SKU", HOT, FEW),
            last_movements("last-quiet", "a quiet SKU", QUIET_SKU, 4),
            since("movements", "at"),
            since("orders", "created_at"),
            look_up("orders", "buyer", history.ORDERS_A_BUYER),
            look_up("payments", "payment_ref", 1),
            read("pick_list", f"`pick_list`, {FEW} lines", "pick_list", "true", FEW),
            counted(
                "prune",
                "`prune` with nothing to delete",
                {"buffers": "SELECT FROM stock.prune('30 days') gone WHERE gone = 0"},
                1,
            ),
            look_up("levels", "sku", 1),
            look_up("order_lines", "sku", 1),
            look_up("movements", "sku", 4),
            look_up("orders", "order_key", 1),
            look_up("order_lines", "order_key", 1),
            look_up("movements", "order_key", 3),
            look_up("payments", "order_key", 1),
            look_up("refunds_due", "order_key", 0),
            look_up("stuck_payments", "order_key", 0),
            look_up("reviews", "order_key", 0),
        ],
        [
            Target(
                "Buffers of the costliest read among 2,000,000 orders",
                most_buffers,
                at_most=499,
                unit="",
            )
        ],
        metrics=("buffers", "shop_buffers"),
        timed=False,
    )
]
