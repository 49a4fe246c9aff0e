"""What must hold after concurrent clients have finished, given their journals."""

from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from activities import OPENING_STOCK, SHOPS, SUBSCRIBER, event_names
from referee import Difference, require_none

LINE_COLUMNS = ("quantity", "shipped", "cancelled", "returned")


def require_rows(database, subject, statement, expected):
    """The query returns these tuples, each as often as it is listed."""
    actual = Counter(tuple(row.values()) for row in database.query(statement))
    expected = Counter(expected)
    require_none(f"{subject}: acknowledged, but not there", list(expected - actual))
    require_none(f"{subject}: there, but not acknowledged", list(actual - expected))


def check_audit(database):
    require_none("rows of audit", database.call("audit", {}))


def check_contests(journal):
    """Of equal requests one is the first, and a contested order ends one way."""
    require_none("done twice", [key for key, n in journal.firsts.items() if n > 1])
    ends = Counter(end[:2] for end in journal.shared_ends)
    require_none("orders that ended twice", [key for key, n in ends.items() if n > 1])


def statuses(journal):
    status = {key: order["status"] for key, order in journal.orders.items()}
    return status | {end[:2]: end[2] for end in journal.shared_ends}


def check_orders(database, journal):
    require_rows(
        database,
        "orders",
        "SELECT shop, order_key, status::text FROM stock.orders",
        ((*key, status) for key, status in statuses(journal).items()),
    )
    require_rows(
        database,
        "order lines",
        "SELECT shop, order_key, sku, quantity, shipped, cancelled, returned"
        " FROM stock.order_lines",
        (
            (*key, sku, *(line[column] for column in LINE_COLUMNS))
            for key, order in journal.orders.items()
            for sku, line in order["lines"].items()
        ),
    )
    refunds = "SELECT shop, order_key, payment_ref FROM stock.refunds_due"
    require_rows(database, "refunds", refunds, journal.refunds)


def check_ledger(database, journal):
    """Every acknowledged key moved its units exactly once, and no other key did."""
    require_rows(
        database,
        "movements",
        "SELECT shop, idempotency_key, sku, on_hand_delta FROM stock.movements"
        " WHERE idempotency_key IS NOT NULL AND on_hand_delta <> 0",
        ((*key, delta) for key, delta in journal.movements.items()),
    )


def awaited_units(database):
    """No answer tells a client when its backorder is filled."""
    units = Counter()
    for row in database.view("backorders", SHOPS):
        units[row["shop"], row["order_key"], row["sku"]] += row["quantity"]
    return units


def check_levels(database, journal):
    on_hand = {(shop, sku): n for shop in SHOPS for sku, n in OPENING_STOCK.items()}
    reserved, allocated, backordered = Counter(), Counter(), Counter()
    for (shop, _, sku), delta in journal.movements.items():
        on_hand[shop, sku] += delta
    awaited = awaited_units(database)
    for (shop, key), status in statuses(journal).items():
        if status == "cancelled":
            continue
        promised = allocated if status == "paid" else reserved
        for sku, line in journal.orders[shop, key]["lines"].items():
            unshipped = line["quantity"] - line["shipped"] - line["cancelled"]
            promised[shop, sku] += unshipped - awaited[shop, key, sku]
            backordered[shop, sku] += awaited[shop, key, sku]
    require_rows(
        database,
        "promised units",
        "SELECT shop, sku, reserved, allocated, backordered FROM stock.levels",
        ((*i, reserved[i], allocated[i], backordered[i]) for i in on_hand),
    )
    require_rows(
        database,
        "units on hand",
        "SELECT shop, sku, on_hand, shortfall FROM stock.levels WHERE sku <> 'counted'",
        ((*item, units, 0) for item, units in on_hand.items() if item[1] != "counted"),
    )


def check_capacities(journal):
    """Seats, tickets, quota, buyers' caps and leases were never exceeded, even briefly.

    A hold is noted from the answer that granted it until just before the call
    that gives it back, so the real one was at least as long.
    """
    changes = defaultdict(list)
    for what, capacity, units, since, until in journal.holds:
        if since < until:
            changes[what, capacity] += [(since, units), (until, -units)]
    for (what, capacity), steps in changes.items():
        peak = max(accumulate(units for _, units in sorted(steps)))
        if peak > capacity:
            raise Difference(
                f"most held at once of {what}", f"at most {capacity}", peak
            )


def check_tokens(journal):
    """Leases all last as long, so a later one has a later end and a higher token."""
    require_none(
        "tokens that did not rise",
        [
            (first, second)
            for first, second in pairwise(sorted(journal.grants))
            if first[0] == second[0]
            and (first[1] == second[1] or first[2] >= second[2])
        ],
    )


def check_events(database, journal):
    delivered = journal.events.copy()
    for shop in SHOPS:
        request = {"subscriber": SUBSCRIBER["subscriber"], "shop": shop}
        while rows := database.call("take_events", request):
            delivered.update(event_names(shop, rows))
    caused = {(*key, "placed") for key in journal.orders}
    caused |= {(*key, "paid") for key, s in statuses(journal).items() if s == "paid"}
    require_none("events taken twice", [e for e, n in delivered.items() if n > 1])
    require_none("events without a cause", list(delivered.keys() - caused))
    require_none(
        "events lost", list(caused - delivered.keys() - journal.events_in_doubt)
    )


def check_all(database, journal):
    check_contests(journal)
    check_capacities(journal)
    check_tokens(journal)
    check_orders(database, journal)
    check_ledger(database, journal)
    check_levels(database, journal)
    check_events(database, journal)
    check_audit(database)
