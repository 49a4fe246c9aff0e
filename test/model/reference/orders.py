"""Placing, changing and cancelling an order."""

from collections import Counter
from dataclasses import dataclass, field

from . import sales
from .backorders import give_up, given_up, take
from .expected import AnyOrder, Between, Only
from .holdings import Line, holdings, reported_sources, unshipped
from .locations import by_preference, check_known
from .shop import Refusal, Replay, refuse_skus, summed, verdict
from .sourcing import source

NOT_COMPARED = ("reason", "occurred_at")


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
    locations: list = None
    split: bool = True
    lines: dict = field(default_factory=dict)
    status: str = "pending"
    review: str = None  # open, approved, rejected, or lapsed with its order
    counts_for_address: bool = True
    payment_ref: str = None
    paying_since: Between = None
    deferred_at: Between = None
    payments: dict = field(default_factory=dict)  # the fate of each ref
    begun: set = field(default_factory=set)
    outdated: set = field(default_factory=set)  # begun before the order last grew
    resolved: set = field(default_factory=set)
    just_failed: bool = False  # the last transition was fail_payment's
    expires_at: Between = None  # whichever deadline applies
    paid_at: Between = None
    cancelled_at: Between = None
    cancel_reason: str = None
    ran_out: bool = False  # it was cancelled for its deadline

    @property
    def deferred(self):
        return self.status == "paying" and self.deferred_at is not None

    @property
    def is_allocated(self):
        return self.status == "paid" or self.deferred

    def quantities(self):
        return {sku: line.quantity for sku, line in self.lines.items()}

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


def announce(shop, kind, order, units, **detail):
    """Write an event that has one line for each SKU."""
    lines = AnyOrder([{"sku": sku, "quantity": n} for sku, n in units.items()])
    shop.notify(kind, order, lines=lines, **detail)


def receipt(row, order_key, order, sources=None):
    if row["ok"]:
        in_review = order.review == "open" or None
        row["detail"] = Only(
            in_review=in_review, sources=sources, **row["detail"].fields
        )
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


def check_items(shop, wanted, added, locations=None):
    for sku in wanted:
        shop.item(sku)
    check_known(shop, *locations or ())
    if any(shop.items[sku].archived for sku in added):
        raise Refusal("archived")


def admit(shop, wanted, buyer, sale_key, context, locations):
    """A new order's refusals other than for stock, in the order in which they win."""
    sales.check_not_blocked(shop, buyer, context)
    sale = sale_key and sales.find(shop, sale_key)
    check_items(shop, wanted, wanted, locations)
    if sale and not sale.skus & wanted.keys():
        raise Refusal("not_in_sale")
    sales.check_not_sale_only(shop, wanted, sale)
    if sale:
        sales.count_try(shop, sale_key, buyer, context)
        sales.check_window(shop, sale)
        sales.check_eligible(shop, sale, buyer, context)
        sales.check_caps(sale, buyer, sum(wanted.get(sku, 0) for sku in sale.skus))
    return sale


def place(
    shop,
    key,
    lines,
    buyer=None,
    ttl=None,
    sale_key=None,
    context=None,
    locations=None,
    split=True,
):
    wanted, context = summed(lines), context or {}
    locations = locations and list(dict.fromkeys(locations))
    request = (dict(shop.identified(wanted)), buyer, sale_key, locations, split)
    if key in shop.orders:
        if shop.orders[key].request != request:
            raise Refusal("key_conflict")
        if shop.orders[key].status == "cancelled":
            raise Refusal("already_cancelled")
        raise Replay
    sale = admit(shop, wanted, buyer, sale_key, context, locations)
    plans = source(shop, wanted, locations, split)

    address = context.get("address")
    deadline = shop.now() + (ttl or (sale and sale.ttl) or shop.settings["order_ttl"])
    order = Order(key, request, buyer, sale_key, sale, address, shop.now(), deadline)
    order.expires_at = deadline
    order.locations, order.split = locations, split
    announce(shop, "placed", order, wanted)
    if sales.needs_review(shop, sale, address):
        order.review = "open"
        shop.notify("in_review", order)
    shop.orders[key] = order
    for sku, units in wanted.items():
        order.lines[sku] = Line(units)
        order.count_for_sale(sku, units)
    take(shop, order, plans, "reserve")


def place_cart(shop, order_key, **arguments):
    row = verdict(place, shop, order_key, **arguments)
    shown = row["outcome"] in ("ok", "already_cancelled")
    order = shop.orders[order_key] if shown else None
    return receipt(row, order_key, order, order and reported_sources(shop, order))


def place_order(shop, sku, quantity=1, **arguments):
    return place_cart(shop, lines=[{"sku": sku, "quantity": quantity}], **arguments)


def place_batch(shop, orders):
    return [row for order in orders for row in place_cart(shop, **order)]


def cancel(shop, order, reason):
    for sku, line in order.lines.items():
        order.count_for_sale(sku, -line.quantity)
    everything = given_up(shop, order, order.quantities())
    give_up(shop, order, everything, "release", reason=reason)
    if order.payment_ref is not None:
        order.payments[order.payment_ref] = "abandoned"
    if order.review == "open":
        order.review = "lapsed"
    order.status = "cancelled"
    order.just_failed = False
    order.cancelled_at = shop.now()
    order.cancel_reason = reason
    timed_out = reason in ("expired", "payment_timeout")
    order.ran_out = timed_out and shop.has_passed(order.expires_at)
    detail = {"reason": reason} if reason else {}
    announce(shop, "cancelled", order, order.quantities(), **detail)


def free_units(shop, order, wanted, **origin):
    give_up(shop, order, given_up(shop, order, wanted), "cancel_lines", **origin)
    for sku, units in wanted.items():
        order.lines[sku].cancelled += units
        order.count_for_sale(sku, -units)
    if wanted:
        announce(shop, "lines_cancelled", order, wanted)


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
    if not any(line.shipped for line in order.lines.values()):
        cancel(shop, order, reason)
    elif unshipped(order):
        free_units(shop, order, unshipped(order), reason=reason)
    else:
        raise Replay


@transition
def extend_order(shop, order, ttl):
    check_pending(shop, order)
    if shop.now() + ttl > order.deadline:
        order.deadline = order.expires_at = shop.now() + ttl


def keyed_transition(rule):
    """A transition that takes lines and an idempotency key."""

    def answer(shop, order_key, lines=None, idempotency_key=None, **rest):
        wanted = lines and summed(lines)
        compared = {k: v for k, v in rest.items() if v and k not in NOT_COMPARED}
        request = (rule.__name__, order_key, shop.identified(wanted), compared)

        @shop.using_key(idempotency_key, request, order_key)
        def checked():
            if order_key not in shop.orders:
                raise Refusal("unknown_order")
            return rule(shop, shop.orders[order_key], wanted, idempotency_key, **rest)

        return receipt(verdict(checked), order_key, shop.orders.get(order_key))

    return answer


def source_more(shop, order, added, dropped):
    """An order that may not be split adds units where it keeps or has shipped some."""
    left = Counter(holdings(shop, order, "unshipped"))
    left -= Counter(dropped.held) + Counter(dropped.backordered)
    kept = {place for _, place in [*left, *holdings(shop, order, "shipped")]}
    listed = order.locations
    if kept and not order.split:
        listed = [min(kept, key=by_preference(shop, listed).index)]
    return source(shop, added, listed, order.split)


@keyed_transition
def amend_order(shop, order, wanted, key, paid=False):
    if not (paid and order.is_allocated):
        check_pending(shop, order)
    held = order.quantities()
    if wanted == held and key is None:
        raise Replay
    if wanted == held:
        return
    changes = {sku: wanted.get(sku, 0) - held.get(sku, 0) for sku in held | wanted}
    added = {sku: units for sku, units in changes.items() if units > 0}
    sale = order.sale

    for sku in wanted:
        shop.item(sku)
    too_few = [s for s, line in order.lines.items() if -changes[s] > line.unshipped]
    refuse_skus("exceeds_order", too_few)
    check_items(shop, wanted, added)
    sales.check_not_sale_only(shop, added, sale)
    if sale and sale.skus & added.keys():
        sales.check_window(shop, sale)
        net = sum(order.sale_units(sku, units) for sku, units in changes.items())
        sales.check_caps(sale, order.buyer, net)
    dropped = given_up(shop, order, Counter(held) - Counter(wanted))
    plans = source_more(shop, order, added, dropped)

    for sku, units in changes.items():
        order.lines.setdefault(sku, Line()).quantity += units
        order.count_for_sale(sku, units)
    give_up(shop, order, dropped, "amend", idempotency_key=key)
    take(shop, order, plans, "amend", idempotency_key=key)
    order.lines = {sku: order.lines[sku] for sku in wanted}
    if added:
        order.outdated |= order.begun
    announce(shop, "amended", order, wanted)
