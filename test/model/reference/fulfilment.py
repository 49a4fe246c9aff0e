"""What happens to the units of a paid order, and reviews."""

from .orders import cancel, check_stock, keyed_transition, transition
from .shop import MAX_LEVEL, Malformed, Refusal, Replay


def choose(order, wanted, left, done):
    """The units to move. `left` and `done` name attributes of a Line."""
    if order.status != "paid":
        raise Refusal("not_paid")
    movable = {sku: getattr(line, left) for sku, line in order.lines.items()}
    if wanted is None:
        wanted = {sku: units for sku, units in movable.items() if units}
        if not wanted and any(getattr(line, done) for line in order.lines.values()):
            raise Replay
    if not wanted or any(units > movable.get(sku, 0) for sku, units in wanted.items()):
        raise Refusal("exceeds_order")
    return wanted


@keyed_transition
def ship(shop, order, wanted, key):
    wanted = choose(order, wanted, "unshipped", "shipped")
    if order.review == "open":
        raise Refusal("in_review")
    check_stock(shop, wanted, "on_hand")
    origin = {"order_key": order.key, "idempotency_key": key}
    for sku, units in wanted.items():
        order.lines[sku].shipped += units
        shop.move(sku, "ship", on_hand=-units, allocated=-units, **origin)
    shop.emit("shipped", order.key)


def free_units(shop, order, wanted, **origin):
    for sku, units in wanted.items():
        order.lines[sku].cancelled += units
        order.count_for_sale(sku, -units)
        shop.move(sku, "cancel_lines", allocated=-units, order_key=order.key, **origin)
    if wanted:
        shop.emit("lines_cancelled", order.key)


@keyed_transition
def cancel_lines(shop, order, wanted, key):
    wanted = choose(order, wanted, "unshipped", "cancelled")
    free_units(shop, order, wanted, idempotency_key=key)


@keyed_transition
def return_lines(shop, order, wanted, key, restock):
    wanted = choose(order, wanted, "unreturned", "returned")
    restocked = wanted if restock else {}
    if any(shop.items[sku].on_hand + restocked[sku] > MAX_LEVEL for sku in restocked):
        raise Malformed
    for sku, units in wanted.items():
        order.lines[sku].returned += units
        order.count_for_sale(sku, -units)
    for sku, units in restocked.items():
        shop.move(
            sku, "return", on_hand=units, order_key=order.key, idempotency_key=key
        )
    shop.emit("returned", order.key)


@transition
def review_order(shop, order, approve):
    decision = "approved" if approve else "rejected"
    if order.review == decision:
        raise Replay
    if order.review != "open":
        raise Refusal("not_in_review")
    order.review = decision
    if approve:
        return
    if order.status == "paid":
        lines = order.lines.items()
        left = {sku: line.unshipped for sku, line in lines if line.unshipped}
        free_units(shop, order, left, reason="rejected")
        order.payments[order.payment_ref] = "rejected"
    else:
        cancel(shop, order, "rejected")
