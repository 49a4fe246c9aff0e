"""The functions that span all shops."""

from .expected import Between, Pattern, Undecidable
from .orders import expire, is_overdue
from .payments import refunds_due
from .sales import blocks_in_force
from .shop import FIGURES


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


def is_finished(shop, order):
    if order.sale and not shop.has_passed(order.sale.ends_at):
        return False
    shipped = not any(line.unshipped for line in order.lines.values())
    done = order.status == "cancelled" or (order.status == "paid" and shipped)
    return done and not refunds_due(order)


def fold(movements):
    moments = [movement["at"] for movement in movements]
    deltas = [f"{name}_delta" for name in FIGURES]
    return {
        "kind": "carried_forward",
        **{name: sum(movement[name] for movement in movements) for name in deltas},
        "at": Between(max(at.low for at in moments), max(at.high for at in moments)),
    }


def prune_shop(shop):
    """Forget all that is finished. Returns how many orders and movements that was."""
    finished = [key for key, order in shop.orders.items() if is_finished(shop, order)]
    rows = len(finished)
    for key in finished:
        del shop.orders[key]
    for item in shop.items.values():
        gone = [m for m in item.ledger if m["order_key"] not in shop.orders]
        item.ledger = [m for m in item.ledger if m["order_key"] in shop.orders]
        if gone:
            item.carried = fold(gone + ([item.carried] if item.carried else []))
        rows += sum(movement["order_key"] is None for movement in gone)
    shop.keys = {
        key: use for key, use in shop.keys.items() if use["order_key"] in shop.orders
    }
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

    JUDGED = {"refunds_due", "shortfalls", "stuck_payments", "event_backlog"}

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
        if any(item.shortfall for item in shop.items.values()):
            failing.add("shortfalls")
    return FailingChecks(failing)
