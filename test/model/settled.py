"""What must hold of backorders and alerts once a crowd's levels are settled."""

from collections import Counter, defaultdict

from activities import POLICIES, SHOPS
from client import wait_until
from referee import Difference, require_none

ALERTS = ("low_stock", "out_of_stock", "back_in_stock")
WATCHER = {"subscriber": "watcher", "kinds": [*ALERTS, "backorder_filled"]}


def wait_for_fills(database):
    """The worker needs no help. settle() then leaves it nothing to do later."""
    unfilled = (
        "SELECT 1 FROM stock.location_levels"
        " WHERE backordered > 0 AND available + withheld > coalesce(safety_stock, 0)"
    )
    wait_until("the worker's fills", lambda: not database.query(unfilled))
    wait_until("settle()", lambda: not database.call("settle", {})[0]["settle"])


def check_turns(database, journal):
    """An order that still waits was passed by none that was sent after its receipt."""
    served = database.query(
        "SELECT DISTINCT shop, order_key FROM stock.movements"
        " WHERE sku = 'early' AND kind IN ('reserve', 'fill')"
    )
    waiting = database.query(
        "SELECT shop, order_key FROM stock.backorders WHERE sku = 'early'"
    )

    def turns(rows, shop):
        keys = (row["order_key"] for row in rows if row["shop"] == shop)
        return {key: journal.turns[shop, key] for key in keys}

    for shop in SHOPS:
        receipts = [answered for _, answered in turns(waiting, shop).values()]
        if receipts:
            journal.figures["left waiting"] += len(receipts)
            first = min(receipts)
            late = [
                key for key, (sent, _) in turns(served, shop).items() if sent > first
            ]
            require_none(f"orders of {shop} that were served out of turn", late)


def take_all(database):
    request = {"subscriber": WATCHER["subscriber"], "max_events": 10000}
    for shop in SHOPS:
        while rows := database.call("take_events", {**request, "shop": shop}):
            yield from ({**row, "shop": shop} for row in rows)


def check_fills(database, events):
    """Each fill has its event."""
    told = Counter(
        (event["shop"], event["order_key"], line["sku"], line["quantity"])
        for event in events
        if event["kind"] == "backorder_filled"
        for line in event["detail"]["lines"]
    )
    rows = database.query(
        "SELECT shop, order_key, sku, reserved_delta + allocated_delta"
        " FROM stock.movements WHERE kind = 'fill'"
    )
    made = Counter(tuple(row.values()) for row in rows)
    require_none("fills without an event", list(made - told))
    require_none("events without a fill", list(told - made))


def alerts_that_fit(available, was_out, low_stock):
    if was_out:
        return ["back_in_stock"] if available else []
    if available == 0:
        return ["out_of_stock"]
    return ["low_stock"] if available <= low_stock else []


def check_alerts(database, events):
    """Out and back take turns, and the last of them tells how the level stands."""
    out = defaultdict(bool)
    for event in events:
        if event["kind"] in ALERTS:
            item, available = (event["shop"], event["sku"]), event["detail"][
                "available"
            ]
            low_stock = POLICIES[event["sku"]]["low_stock"]
            fitting = alerts_that_fit(available, out[item], low_stock)
            if event["kind"] not in fitting:
                raise Difference(f"the next alert of {item}", fitting, event)
            out[item] = available == 0
    levels = database.query(
        "SELECT shop, sku, available FROM stock.location_levels"
        " WHERE low_stock IS NOT NULL"
    )
    require_none(
        "levels that the alerts have wrong",
        [
            row
            for row in levels
            if out[row["shop"], row["sku"]] == bool(row["available"])
        ],
    )


def check_all(database, journal):
    events = sorted(take_all(database), key=lambda event: event["at"])
    journal.figures.update(event["kind"] for event in events)
    check_turns(database, journal)
    check_fills(database, events)
    check_alerts(database, events)
