"""The functions that span all shops."""

from .allowance import allowance
from .backorders import fill
from .expected import Between, Pattern, Undecidable
from .items import DELTAS
from .orders import expire, is_overdue
from .payments import is_stuck, refunds_due
from .policies import report
from .sales import blocks_in_force


def expire_orders(shops, max_orders=1000):
    due = [
        (shop, order)
        for shop in shops
        for order in shop.orders.values()
        if is_overdue(shop, order)
    ]
    due.sort(key=lambda pair: pair[1].expires_at.low)
    if len(due) > max_orders:
        last, next_one = (due[i][1].expires_at for i in (max_orders - 1, max_orders))
        if last.low == next_one.low:
            raise Undecidable("two orders with one deadline")
    for shop, order in due[:max_orders]:
        expire(shop, order)
    return [{"expire_orders": len(due[:max_orders])}]


def settle(shops):
    levels = [(shop, *at) for shop in shops for at in shop.each_level()]
    return [{"settle": sum(fill(*level) + report(*level) for level in levels)}]


def is_finished(shop, order):
    if order.sale and not shop.has_passed(order.sale.ends_at):
        return False
    shipped = not any(line.unshipped for line in order.lines.values())
    done = order.status == "cancelled" or (order.status == "paid" and shipped)
    return done and not refunds_due(order)


def fold(movements):
    moments = [movement["at"] for movement in movements]
    at = Between(max(at.low for at in moments), max(at.high for at in moments))
    return {
        "kind": "carried_forward",
        **{name: sum(movement[name] for movement in movements) for name in DELTAS},
        "at": at,
        "occurred_at": at,
    }


def prune_shop(shop):
    """Forget all that is finished. Returns the least that counts as rows."""

    def stays(row):
        return row["order_key"] in shop.orders or row["inbound_key"] in shop.inbound

    rows = len(shop.orders) + len(shop.inbound)
    shop.orders = {k: o for k, o in shop.orders.items() if not is_finished(shop, o)}
    shop.inbound = {k: i for k, i in shop.inbound.items() if i.outstanding()}
    rows -= len(shop.orders) + len(shop.inbound)
    for item in shop.items.values():
        for level in item.levels.values():
            gone = [movement for movement in level.ledger if not stays(movement)]
            level.ledger = list(filter(stays, level.ledger))
            level.deficit = 0
            if gone:
                level.carried = fold(gone + ([level.carried] if level.carried else []))
            rows += sum(m["order_key"] is m["inbound_key"] is None for m in gone)
    shop.keys = {key: use for key, use in shop.keys.items() if stays(use)}
    shop.blocks = blocks_in_force(shop)
    in_use = [order.sale for order in shop.orders.values()]
    for sale in shop.sales.values():
        if shop.has_passed(sale.ends_at) and sale not in in_use:
            sale.sold_to.clear()
    return rows


def prune(shops, older_than, max_rows=10000):
    """Everything is older than an instant, and nothing is older than a day.

    Which rows go first is open, so the model does at once what the database may
    take several calls for. The count may include rows that no view shows.
    """
    if older_than.days:
        return [{"prune": 0}]
    rows = sum(prune_shop(shop) for shop in shops)
    return [{"prune": Between(min(rows, max_rows), max_rows)}]


def audit(shops):
    return []


class FailingChecks(Pattern):
    """Of the health checks that follow from the data, exactly these fail."""

    JUDGED = {
        "refunds_due",
        "shortfalls",
        "stuck_payments",
        "event_backlog",
        "overdue_inbound",
        "overdrawn_allowance",
    }

    def __init__(self, names):
        self.names = names

    def accepts(self, actual):
        judged = [row for row in actual if row["name"] in self.JUDGED]
        present = {row["name"] for row in judged}
        failing = {row["name"] for row in judged if not row["ok"]}
        return present == self.JUDGED and failing == self.names

    def __repr__(self):
        return f"of {self.JUDGED}, not ok: {self.names}"


def health(shops):
    failing = set()
    for shop in shops:
        if any(map(refunds_due, shop.orders.values())):
            failing.add("refunds_due")
        if any(is_stuck(shop, order) for order in shop.orders.values()):
            failing.add("stuck_payments")
        if any(item.total("shortfall") for item in shop.items.values()):
            failing.add("shortfalls")
        if any(inbound.is_late(shop) for inbound in shop.inbound.values()):
            failing.add("overdue_inbound")
        if any(allowance(shop, *at) < 0 for at in shop.each_level()):
            failing.add("overdrawn_allowance")
    return FailingChecks(failing)
