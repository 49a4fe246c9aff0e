"""Units on their way: suppliers' deliveries and transfers."""

from dataclasses import dataclass
from datetime import datetime

from .expected import exactly
from .locations import check_known, meant
from .shop import Malformed, Refusal, Replay, plain_change, refuse_skus, summed
from .sourcing import all_at
from .traffic import book, check_unseen


@dataclass
class InboundLine:
    location: str
    quantity: int
    received: int = 0


@dataclass
class Inbound:
    request: tuple
    lines: dict
    due_at: datetime
    from_location: str
    closed: bool = False

    def outstanding(self):
        """The units still to come, by SKU."""
        return {
            sku: line.quantity - line.received
            for sku, line in self.lines.items()
            if line.received < line.quantity and not self.closed
        }

    def is_late(self, shop):
        due_at = self.due_at and exactly(self.due_at)
        return bool(self.outstanding()) and shop.has_passed(due_at)


def repeat(inbound, request, due_at):
    if inbound.request != request:
        raise Refusal("key_conflict")
    if inbound.closed or due_at in (None, inbound.due_at):
        raise Replay
    inbound.due_at = due_at


def announce(shop, key, lines, origin, location, due_at, occurred_at=None):
    """A delivery, or with an `origin` a transfer."""
    wanted = summed(lines)
    request = (dict(shop.identified(wanted)), origin, location)
    if key in shop.inbound:
        return repeat(shop.inbound[key], request, due_at)
    refuse_skus("unknown_sku", wanted.keys() - shop.items.keys())
    check_known(shop, origin, location)
    bound_for = {sku: meant(shop, sku, location) for sku in wanted}
    refuse_skus("location_required", [sku for sku in wanted if bound_for[sku] is None])
    leaving = all_at(origin, wanted) if origin else {}
    check_unseen(shop, leaving, "removable", occurred_at)
    for sku in wanted:
        shop.open_level(sku, bound_for[sku])
    lines = {sku: InboundLine(bound_for[sku], wanted[sku]) for sku in wanted}
    shop.inbound[key] = Inbound(request, lines, due_at, origin)
    return book(shop, leaving, "transfer", -1, occurred_at, inbound_key=key)


@plain_change
def expect_inbound(shop, inbound_key, lines, location=None, due_at=None):
    announce(shop, inbound_key, lines, None, location, due_at)


@plain_change
def send_transfer(
    shop, inbound_key, lines, from_location, to_location, due_at=None, occurred_at=None
):
    if from_location == to_location:
        raise Malformed
    return announce(
        shop, inbound_key, lines, from_location, to_location, due_at, occurred_at
    )


def find(shop, inbound_key):
    if inbound_key not in shop.inbound:
        raise Refusal("unknown_inbound")
    return shop.inbound[inbound_key]


def arriving(inbound, wanted):
    left = inbound.outstanding()
    complete = all(line.received == line.quantity for line in inbound.lines.values())
    if wanted is None and complete:
        raise Replay
    if inbound.closed:
        raise Refusal("inbound_closed")
    wanted = wanted or left
    refuse_skus("exceeds_inbound", [s for s in wanted if wanted[s] > left.get(s, 0)])
    return wanted


@plain_change
def receive_inbound(
    shop, inbound_key, lines=None, idempotency_key=None, location=None, occurred_at=None
):
    wanted = lines and summed(lines)
    request = ("receive_inbound", inbound_key, shop.identified(wanted), location)
    keys = {"inbound_key": inbound_key, "idempotency_key": idempotency_key}
    with shop.using_key(idempotency_key, request, inbound_key=inbound_key):
        inbound = find(shop, inbound_key)
        check_known(shop, location)
        plan = {}
        for sku, units in arriving(inbound, wanted).items():
            line = inbound.lines[sku]
            line.received += units
            plan[sku, location or line.location] = units
        return book(shop, plan, "receive", 1, occurred_at, **keys)


@plain_change
def close_inbound(shop, inbound_key, reason=None):
    inbound = find(shop, inbound_key)
    if inbound.closed:
        raise Replay
    for sku in inbound.outstanding():
        level = shop.level(sku, inbound.lines[sku].location)
        shop.record(level, "close_inbound", inbound_key=inbound_key, reason=reason)
    inbound.closed = True
