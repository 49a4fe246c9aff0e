"""Taking over the orders of another system."""

from collections import Counter
from datetime import datetime

from .backorders import enqueue
from .expected import ANYTHING, Having, above, exactly
from .holdings import Line, hold, reported_sources
from .locations import check_level, meant
from .orders import Order, receipt
from .shop import Refusal, Replay, summed, verdict

STATUSES = ("pending", "paying", "paid", "cancelled")
TIMES = ("created_at", "paid_at", "expires_at")


def check_row(shop, status, lines, payment_ref, created_at, paid_at):
    shipped = [line for line in lines if line.get("shipped")]
    if (
        status not in STATUSES
        or not lines
        or any(line["shipped"] > int(line["quantity"]) for line in shipped)
        or (shipped and status != "paid")
        or (paid_at and status in ("pending", "paying"))
        or (payment_ref and status == "pending")
        or any(at and not shop.has_passed(at) for at in (created_at, paid_at))
    ):
        raise Refusal("invalid", Having(error=ANYTHING))


def locate(shop, line):
    return meant(shop, line["sku"], line.get("location"), selling=True)


def claim(shop, order, at, units):
    level = shop.level(*at)
    waits = level.policy.backorder_limit or level.policy.sell_incoming
    held = min(units, level.removable) if waits else units
    hold(shop, order, {at: held}, "import")
    if held < units:
        enqueue(shop, order, {at: units - held}, order.created_at)


def set_state(shop, order, status, payment_ref, paid_at, expires_at):
    order.status, order.payment_ref, order.paid_at = status, payment_ref, paid_at
    order.deadline = expires_at or shop.now() + shop.settings["order_ttl"]
    if status == "pending":
        order.expires_at = order.deadline
    elif status == "paying":
        order.expires_at, order.paying_since = expires_at, order.created_at
    elif status == "paid":
        order.paid_at = paid_at or order.created_at
    else:
        order.cancelled_at = max(filter(None, (order.created_at, paid_at)))
    if payment_ref:
        order.payments[payment_ref] = "paid" if status == "paid" else "in_progress"
        order.begun.add(payment_ref)


def take_over(shop, order_key, lines, status=None, buyer=None, payment_ref=None, **row):
    created_at, paid_at, expires_at = (
        exactly(datetime.fromisoformat(row[name])) if name in row else None
        for name in TIMES
    )
    check_row(shop, status, lines, payment_ref, created_at, paid_at)
    wanted = summed(lines)
    request = (dict(shop.identified(wanted)), buyer, None, None, True)
    if order_key in shop.orders:
        if shop.orders[order_key].request[:2] != request[:2]:
            raise Refusal("key_conflict")
        raise Replay
    for line in lines:
        check_level(shop, line["sku"], line["at"])

    created_at = created_at or paid_at or shop.now()
    order = Order(order_key, request, buyer, None, None, None, created_at, None)
    order.lines = {sku: Line(units) for sku, units in wanted.items()}
    set_state(shop, order, status, payment_ref, paid_at, expires_at)
    shop.orders[order_key] = order
    if status == "cancelled":
        return
    unshipped = Counter()
    for line in lines:
        sku, location = line["sku"], line["at"]
        order.lines[sku].sources[location].shipped += line.get("shipped", 0)
        unshipped[sku, location] += int(line["quantity"]) - line.get("shipped", 0)
    for at, units in (+unshipped).items():
        claim(shop, order, at, units)


def import_order(shop, order_key, **fields):
    row = verdict(take_over, shop, order_key, **fields)
    order = shop.orders[order_key] if row["ok"] else None
    return receipt(row, order_key, order, order and reported_sources(shop, order))


def import_orders(shop, orders):
    """A NULL location means what it did when the call began."""
    for order in orders:
        for line in order["lines"]:
            line["at"] = locate(shop, line)
    known = set(shop.each_level())
    rows = [row for order in orders for row in import_order(shop, **order)]
    for at in set(shop.each_level()) - known:
        shop.level(*at).version = above(exactly(0))
    return rows
