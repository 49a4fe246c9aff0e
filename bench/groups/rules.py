"""What refusals, a sale's rules, the block list and events cost."""

from collections.abc import Callable
from dataclasses import replace

from bench import pgbench, stock
from bench.lab import Lab
from bench.peers import postgres
from bench.pgbench import Workload
from bench.plan import Figure, Group, Row, Run, Target, ratio
from bench.shop import HOT, PLENTY, Shop, under_load
from bench.system import Failure
from bench.workloads import NEW_KEY, ORDER

BLOCKS = 100_000
LAST_UNITS = 1000

# Every order has a buyer of its own, at one of 65,536 addresses that end in .200.
FROM_BUYER = f"""{NEW_KEY}\\set host 256 * random(0, 65535) + 200
    SELECT outcome FROM stock.place_order(:key, '{HOT}', buyer => :key, SALE
        context => jsonb_build_object('ip', inet '10.0.0.0' + :host));"""
WITH_BUYER = Workload(FROM_BUYER.replace("SALE", ""))
IN_SALE = Workload(FROM_BUYER.replace("SALE", "sale_key => 'drop',"))

SALE = f"""SELECT stock.set_sale('drop', ARRAY['{HOT}'], quantity => {PLENTY // 2},
    starts_at => now() - interval '1 day', ends_at => now() + interval '1 day',
    per_buyer => 2, buyer_rate => 5, ip_rate => 100);"""

# The networks lie between the buyers' addresses, in eight sizes.
BLOCK_LIST = """
    SELECT count(*) FROM generate_series(1, {half}) n,
        stock.block(buyer => 'bot-' || n);
    SELECT count(*) FROM generate_series(1, {half}) n,
        stock.block(network => set_masklen(inet '10.0.0.0' + 256 * n, 25 + n % 8));"""


def shop_with(setup: str) -> Callable[[Lab], Shop]:
    def open_shop(lab: Lab) -> Shop:
        shop = stock.hot_item(lab)
        shop.database.run(setup.format(half=lab.scaled(BLOCKS // 2)))
        return shop

    return open_shop


def sell_out(shop: Shop, workload: Workload) -> Shop:
    """A crowd takes the last units, which leaves the item as a real drop would."""
    pgbench.repeat(
        shop.database, shop.own(workload), 2 * LAST_UNITS // workload.clients
    )
    return shop


def sold_out_item(lab: Lab) -> Shop:
    return sell_out(stock.install(lab.database(), [HOT], LAST_UNITS), ORDER)


def sold_out_sale(lab: Lab) -> Shop:
    setup = f"{SALE} SELECT stock.set_sale('drop', quantity => {LAST_UNITS})"
    return sell_out(shop_with(setup)(lab), IN_SALE)


def rate_limited_sale(lab: Lab) -> Shop:
    return shop_with(
        f"""{SALE} SELECT stock.set_sale('drop', ip_rate => 0.0001);
        SELECT stock.place_order('first', '{HOT}', 1, 'first', sale_key => 'drop',
                                 context => jsonb_build_object('ip', '10.0.0.200'))"""
    )(lab)


def refusal(outcome: str, open_shop: Callable[[Lab], Shop], workload: Workload) -> Row:
    def prepare(lab: Lab) -> Run:
        shop = open_shop(lab)
        shop.database.run("SELECT stock.reset_stats()")

        def check_outcome() -> None:
            query = """SELECT outcome FROM stock.stats
                       WHERE function = 'place_order' AND calls > 0"""
            if (outcomes := shop.database.rows(query)) != [(outcome,)]:
                raise Failure(
                    f"expected only {outcome}, but the answers were {outcomes}"
                )

        lab.final_checks.append(check_outcome)
        return lambda seconds: shop.measure(
            lab, replace(workload, refused=True), seconds
        )

    return Row(outcome, f"`{outcome}`", prepare)


def own_writes(metric: str) -> Figure:
    """The counters are the whole server's, so each row's quietest run tells best."""
    return lambda result: max(min(result.values(row, metric)) for row in result.samples)


def writes_nothing(what: str) -> list[Target]:
    return [
        Target(f"{what}: {text} a call", own_writes(metric), at_most=0, unit="")
        for metric, text in [("xids", "transaction ids"), ("wal", "WAL bytes")]
    ]


REFUSAL_METRICS = ("rate", "p50", "p99", "xids", "wal", "cpu")

GROUPS = [
    Group(
        "soldout",
        [
            refusal("insufficient", sold_out_item, ORDER),
            Row(
                "select",
                "Ceiling: `SELECT 1`",
                under_load(postgres.no_table, Workload("SELECT 1;", refused=True)),
            ),
        ],
        [
            Target(
                "Sold-out refusal, against `SELECT 1`",
                ratio("insufficient", "select"),
                at_least=0.55,
            ),
            *writes_nothing("Sold-out refusal"),
        ],
        metrics=REFUSAL_METRICS,
    ),
    Group(
        "refusals",
        [
            refusal(
                "not_started",
                shop_with(
                    f"{SALE} SELECT stock.set_sale('drop', starts_at => now() + '12 h')"
                ),
                IN_SALE,
            ),
            refusal(
                "ended", shop_with(f"{SALE} SELECT stock.end_sale('drop')"), IN_SALE
            ),
            refusal("sale_sold_out", sold_out_sale, IN_SALE),
            refusal(
                "blocked",
                shop_with(f"{SALE} SELECT stock.block(network => '10.0.0.0/8')"),
                IN_SALE,
            ),
            refusal(
                "rate_limited",
                rate_limited_sale,
                Workload(IN_SALE.script.replace("random(0, 65535)", "0")),
            ),
        ],
        writes_nothing("A sale's refusals"),
        metrics=REFUSAL_METRICS,
        pace=1 / 6,
    ),
    Group(
        "rules",
        [
            Row("plain", "Plain `place_order`", under_load(stock.hot_item, ORDER)),
            Row(
                "sale",
                "In a sale with window, quota, `per_buyer` and both rates",
                under_load(shop_with(SALE), IN_SALE),
            ),
            Row(
                "buyer",
                "With a buyer and an IP address, no block list",
                under_load(stock.hot_item, WITH_BUYER),
            ),
            Row(
                "blocks",
                "The same, 100,000 entries on the block list",
                under_load(shop_with(BLOCK_LIST), WITH_BUYER),
            ),
            Row(
                "events",
                "Plain, with one subscriber to events",
                under_load(shop_with("SELECT stock.subscribe('mailer')"), ORDER),
            ),
        ],
        [
            Target(
                "A sale's rules, against a plain order",
                ratio("sale", "plain"),
                at_least=0.6,
            ),
            Target(
                "A block list of 100,000, against none",
                ratio("blocks", "buyer"),
                at_least=0.8,
            ),
            Target("One subscriber to events, against none", ratio("events", "plain")),
        ],
    ),
]
