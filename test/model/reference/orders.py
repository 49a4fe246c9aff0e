"""Placing, changing and cancelling an order that has not been paid."""

from collections import Counter
from dataclasses import dataclass, field

from . import sales
from .expected import ANYTHING, AnyOrder, Between, Having
from .shop import Refusal, Replay, trim, verdict


@dataclass
class Line:
    quantity: int
    counted: int = 0  # units that the order's sale has sold
    shipped: int = 0
    cancelled: int = 0
    returned: int = 0

    @property
    def unshipped(self):
        return self.quantity - self.shipped - self.cancelled

    @property
    def unreturned(self):
        return self.shipped - self.returned


@dataclass
class Order:
    key: str
    request: tuple
    buyer: str
    sale_key: str
    sale: sales.Sale
    address: str
    created_at: Between
    deadline: Between
    lines: dict = field(default_factory=dict)
    status: str = "pending"
    review: str = None  # open, approved or rejected
    payment_ref: str = None
    payment_deadline: Between = None
    payments: dict = field(default_factory=dict)  # the fate of each ref
    resolved: set = field(default_factory=set)
    just_failed: bool = False  # the last transition was fail_payment's
    expires_at: Between = None  # whichever deadline applies
    paid_at: Between = None
    cancelled_at: Between = None
    cancel_reason: str = None

    def sale_units(self, sku, units):
        """How much of a change to a line concerns the sale, whose SKUs may change."""
        if units < 0:
            return max(units, -self.lines[sku].counted)
        return units if self.sale and sku in self.sale.skus else 0

    def count_for_sale(self, sku, units):
        units = self.sale_units(sku, units)
        if units:
            self.lines[sku].counted += units
            self.sale.sold += units
            self.sale.sold_to[self.buyer] += units


def receipt(row, order_key, order):
    if order and order.review == "open" and row["ok"]:
        row["detail"] = {"in_review": True}
    row["order_key"] = order_key
    row["status"] = order and order.status
    row["expires_at"] = order and order.expires_at
    return [row]


def transition(rule):
    """Make a rule about an existing order answer with a stock.receipt."""

    def answer(shop, order_key, **arguments):
        order = shop.orders.get(order_key)
        if order is None:
            row = {"ok": False, "outcome": "unknown_order", "replayed": False}
        else:
            row = verdict(rule, shop, order, **arguments)
        return receipt(row, order_key, order)

    return answer


def summed(lines):
    units = Counter()
    for line in lines:
        units[trim(str(line["sku"]))] += int(line["quantity"])
    return dict(units)


def check_items(shop, wanted, added):
    for sku in wanted:
        shop.item(sku)
    if any(shop.items[sku].archived for sku in added):
        raise Refusal("archived")


def check_stock(shop, wanted, figure="available"):
    have = {sku: getattr(shop.items[sku], figure) for sku in wanted}
    short = [
        {"sku": sku, "requested": units, "available": have[sku]}
        for sku, units in wanted.items()
        if units > have[sku]
    ]
    if short:
        raise Refusal("insufficient", Having(short=AnyOrder(short)))


def admit(shop, wanted, buyer, sale_key, context):
    """The refusals of a new order, in the order in which they win."""
    sales.check_not_blocked(shop, buyer, context)
    sale = sale_key and sales.find(shop, sale_key)
    check_items(shop, wanted, wanted)
    if sale and not sale.skus & wanted.keys():
        raise Refusal("not_in_sale")
    sales.check_not_sale_only(shop, wanted, sale)
    if sale:
        sales.count_try(shop, sale_key, buyer, context)
        sales.check_window(shop, sale)
        sales.check_eligible(shop, sale, buyer, context)
        sales.check_caps(sale, buyer, sum(wanted.get(sku, 0) for sku in sale.skus))
    check_stock(shop, wanted)
    return sale


def place(shop, key, lines, buyer=None, ttl=None, sale_key=None, context=None):
    wanted, context = summed(lines), context or {}
    request = (wanted, buyer, sale_key)
    if key in shop.orders:
        if shop.orders[key].request != request:
            raise Refusal("key_conflict")
        if shop.orders[key].status == "cancelled":
            raise Refusal("already_cancelled")
        raise Replay
    sale = admit(shop, wanted, buyer, sale_key, context)

    address = context.get("address")
    deadline = shop.now() + (ttl or (sale and sale.ttl) or shop.settings["order_ttl"])
    order = Order(key, request, buyer, sale_key, sale, address, shop.now(), deadline)
    order.expires_at = deadline
    shop.emit("placed", key)
    if sales.needs_review(shop, sale, address):
        order.review = "open"
        shop.emit("in_review", key)
    shop.orders[key] = order
    for sku, units in wanted.items():
        order.lines[sku] = Line(units)
        order.count_for_sale(sku, units)
        shop.move(sku, "reserve", reserved=units, order_key=key)


def place_cart(shop, order_key, **arguments):
    row = verdict(place, shop, order_key, **arguments)
    shown = row["outcome"] in ("ok", "already_cancelled")
    return receipt(row, order_key, shop.orders[order_key] if shown else None)


def place_order(shop, sku, quantity=1, **arguments):
    return place_cart(shop, lines=[{"sku": sku, "quantity": quantity}], **arguments)


def place_batch(shop, orders):
    return [row for order in orders for row in place_cart(shop, **order)]


def cancel(shop, order, reason):
    for sku, line in order.lines.items():
        order.count_for_sale(sku, -line.quantity)
        shop.move(
            sku, "release", reserved=-line.quantity, order_key=order.key, reason=reason
        )
    if order.payment_ref is not None:
        order.payments[order.payment_ref] = "abandoned"
    if order.review == "open":
        order.review = None
    order.status = "cancelled"
    order.just_failed = False
    order.cancelled_at = shop.now()
    order.cancel_reason = reason
    detail = Having(reason=reason) if reason else ANYTHING
    shop.emit("cancelled", order.key, detail=detail)


def is_overdue(shop, order):
    return order.status in ("pending", "paying") and shop.has_passed(order.expires_at)


def expire(shop, order):
    cancel(shop, order, "expired" if order.status == "pending" else "payment_timeout")


def check_in_time(shop, order):
    if is_overdue(shop, order):
        expire(shop, order)
        raise Refusal("expired")


def check_open(order):
    if order.status in ("paid", "cancelled"):
        raise Refusal(f"already_{order.status}")


def check_pending(shop, order):
    check_open(order)
    if order.status == "paying":
        raise Refusal("payment_in_progress")
    check_in_time(shop, order)


@transition
def cancel_order(shop, order, reason=None, force=False):
    if order.status == "cancelled":
        raise Replay
    check_open(order)
    if order.status == "paying" and not force:
        raise Refusal("payment_in_progress")
    cancel(shop, order, reason)


@transition
def extend_order(shop, order, ttl):
    check_pending(shop, order)
    if shop.now() + ttl > order.deadline:
        order.deadline = order.expires_at = shop.now() + ttl


def keyed_transition(rule):
    """A transition that takes lines and an idempotency key."""

    def answer(shop, order_key, lines=None, idempotency_key=None, **rest):
        wanted = lines and summed(lines)
        request = (rule.__name__, order_key, wanted, rest)

        def checked():
            shop.check_key(idempotency_key, request)
            if order_key not in shop.orders:
                raise Refusal("unknown_order")
            rule(shop, shop.orders[order_key], wanted, idempotency_key, **rest)

        row = verdict(checked)
        if row["ok"]:
            shop.remember_key(idempotency_key, request, order_key)
        return receipt(row, order_key, shop.orders.get(order_key))

    return answer


@keyed_transition
def amend_order(shop, order, wanted, key):
    check_pending(shop, order)
    held = {sku: line.quantity for sku, line in order.lines.items()}
    if wanted == held and key is None:
        raise Replay
    if wanted == held:
        return
    changes = {sku: wanted.get(sku, 0) - held.get(sku, 0) for sku in held | wanted}
    added = {sku: units for sku, units in changes.items() if units > 0}
    sale = order.sale

    check_items(shop, wanted, added)
    sales.check_not_sale_only(shop, added, sale)
    if sale and sale.skus & added.keys():
        sales.check_window(shop, sale)
        net = sum(order.sale_units(sku, units) for sku, units in changes.items())
        sales.check_caps(sale, order.buyer, net)
    check_stock(shop, added)

    for sku, units in changes.items():
        order.lines.setdefault(sku, Line(0)).quantity += units
        order.count_for_sale(sku, units)
        shop.move(
            sku, "amend", reserved=units, order_key=order.key, idempotency_key=key
        )
    order.lines = {sku: order.lines[sku] for sku in wanted}
    shop.emit("amended", order.key)
