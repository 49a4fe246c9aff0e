"""What it costs to choose among an item's locations."""

import json
from collections.abc import Sequence

from bench import stock
from bench.groups import instructions
from bench.groups.instructions import Counter, budget
from bench.lab import Lab
from bench.pgbench import Workload
from bench.plan import Group, Row, Target, ratio
from bench.shop import HOT, PLENTY, Shop, under_load
from bench.workloads import NEW_KEY, ORDER

WAREHOUSES = [f"warehouse-{n}" for n in range(1, 6)]
STORES = [f"store-{n}" for n in range(1, 1001)]
STORE = STORES[len(STORES) // 2]
CART_LINES = 20


def array(names: Sequence[str]) -> str:
    return f"'{{{','.join(names)}}}'::text[]"


def set_locations(names: Sequence[str]) -> str:
    """They are preferred in the order given."""
    return f"""SELECT count(*) FROM unnest({array(names)}) WITH ORDINALITY l (name, n),
                   stock.set_location(name, n::int);"""


def create_item(sku: str, stocked: Sequence[str], emptied: Sequence[str] = ()) -> str:
    first, *others = [*stocked, *emptied]
    return f"""
        SELECT stock.create_item('{sku}', {PLENTY}, location => '{first}');
        SELECT count(*) FROM unnest({array(others)}) name,
            stock.increment('{sku}', {PLENTY}, location => name);
        SELECT count(*) FROM unnest({array(emptied)}) name,
            stock.set_available('{sku}', 0, location => name);"""


def order_at(sku: str, locations: Sequence[str]) -> Workload:
    return Workload(
        f"""{NEW_KEY}SELECT outcome FROM stock.place_order(
            :key, '{sku}', locations => {array(locations)});"""
    )


def hot_row(name: str, label: str, workload: Workload, empty: int = 0) -> Row:
    """So many of the most preferred warehouses are empty."""

    def open_shop(lab: Lab) -> Shop:
        shop = stock.install(lab.database(), [], 0)
        shop.database.run(set_locations(WAREHOUSES))
        shop.database.run(create_item(HOT, WAREHOUSES[empty:], WAREHOUSES[:empty]))
        return shop

    return Row(name, label, under_load(open_shop, workload))


def cart_items() -> str:
    """The items of each cart, named ROW-LINE."""
    script = ""
    for line in range(CART_LINES):
        home = WAREHOUSES[line % len(WAREHOUSES)]
        others = [name for name in WAREHOUSES if name != home]
        script += create_item(f"cart-{line}", ["default"])
        script += create_item(f"cart-first-{line}", WAREHOUSES)
        script += create_item(f"cart-apart-{line}", [home])
        script += create_item(f"cart-left-{line}", [home], others)
    return script


# An entry at the very end of an index is cheaper, so no row's SKU may come last.
LAST_SKU = "SELECT stock.create_item('zz', 1); SELECT stock.place_order('zz', 'zz');"


def retailer(lab: Lab) -> Counter:
    return Counter(
        lab,
        set_locations(WAREHOUSES + STORES)
        + create_item("one-store", [STORE])
        + create_item("thousand-stores", STORES)
        + cart_items()
        + LAST_SKU,
    )


def order_row(name: str, label: str, workload: Workload, units: int = 1) -> Row:
    return instructions.row(
        name, label, workload, "placed", units=units, open_counter=retailer
    )


def store_row(sku: str, label: str) -> Row:
    return order_row(sku, label, order_at(sku, [STORE]))


def cart_row(name: str, label: str) -> Row:
    lines = [{"sku": f"{name}-{line}", "quantity": 1} for line in range(CART_LINES)]
    call = f"stock.place_cart(:key, '{json.dumps(lines)}')"
    workload = Workload(f"{NEW_KEY}SELECT outcome FROM {call};")
    return order_row(name, label, workload, CART_LINES)


LISTED = order_at(HOT, WAREHOUSES)

GROUPS = [
    Group(
        "locations",
        [
            Row("one", "One location", under_load(stock.hot_item, ORDER)),
            hot_row("five", "Five, all stocked", ORDER),
            hot_row("five-listed", "The same, with a list", LISTED),
            hot_row("fifth", "Five, the first four empty", ORDER, empty=4),
            hot_row("fifth-listed", "The same, with a list", LISTED, empty=4),
        ],
        [
            Target(f"{text}, against one", ratio(name, "one"), at_least=0.8)
            for name, text in [
                ("five", "Five locations"),
                ("five-listed", "Five listed locations"),
                ("fifth", "Five locations, four of them empty"),
                ("fifth-listed", "Five listed locations, four of them empty"),
            ]
        ],
    ),
    Group(
        "sourcing",
        [
            order_row("default", "An item at `default` alone, with no list", ORDER),
            store_row("one-store", "An item at one store, ordered there"),
            store_row("thousand-stores", "An item at 1,000 stores, ordered at one"),
            cart_row("cart", "A cart of items at `default` alone"),
            cart_row("cart-first", "Items at five locations; the first has all"),
            cart_row("cart-apart", "Each item at one of five locations"),
            cart_row("cart-left", "Items at five locations, each left at one"),
        ],
        [
            budget(
                "an item at 1,000 stores, against one location",
                "thousand-stores",
                "default",
                1.2,
            ),
            budget("a cart over five locations, against one", "cart-*", "cart", 1.5),
        ],
        metrics=("instructions",),
        timed=False,
    ),
]
