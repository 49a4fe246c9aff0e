"""Paying for an order, and the payments that have to be refunded."""

from .holdings import holdings
from .orders import announce, check_in_time, check_open, expire, is_overdue, transition
from .shop import Refusal, Replay

TO_REFUND = ("late", "duplicate", "rejected")


def is_dead(order, ref):
    return order.payments.get(ref) in ("failed", "superseded")


def is_in_progress(order, ref):
    """NULL, on either side, matches the payment in progress."""
    same = ref is None or order.payment_ref in (None, ref)
    return order.status == "paying" and same and not is_dead(order, ref)


def record(order, ref, fate):
    if ref is not None:
        order.payments[ref] = fate


def switch_to(order, ref, fate):
    record(order, order.payment_ref, "superseded")
    record(order, ref, fate)
    order.payment_ref = ref
    order.just_failed = False


@transition
def begin_payment(shop, order, payment_ref=None, pay_within=None):
    check_open(order)
    if is_in_progress(order, payment_ref):
        raise Replay
    check_in_time(shop, order)
    if is_dead(order, payment_ref):
        raise Refusal("stale_payment")
    switch_to(order, payment_ref, "in_progress")
    order.status = "paying"
    pay_within = pay_within or shop.settings["payment_timeout"]
    order.expires_at = pay_within and shop.now() + pay_within
    shop.emit("paying", order.key)


def repeats_failure(order, ref):
    if order.status == "cancelled":
        return order.just_failed and (
            ref is None or order.payments.get(ref) == "failed"
        )
    if order.status == "pending":
        return order.just_failed if ref is None else order.payments.get(ref) == "failed"
    return False


@transition
def fail_payment(shop, order, payment_ref=None):
    if repeats_failure(order, payment_ref):
        raise Replay
    check_open(order)
    if order.status == "paying" and not is_in_progress(order, payment_ref):
        record(order, payment_ref, "failed")
        raise Refusal("stale_payment")
    record(order, payment_ref or order.payment_ref, "failed")
    order.status = "pending"
    order.payment_ref = None
    order.expires_at = order.deadline
    shop.emit("payment_failed", order.key)
    if is_overdue(shop, order):
        expire(shop, order)
    order.just_failed = True


def ask_for_refund(shop, order, ref, fate):
    known = order.payments.get(ref) == fate
    if not known:
        order.payments[ref] = fate
        shop.emit(f"{fate}_payment", order.key)
    raise Refusal(f"{fate}_payment", replayed=known)


@transition
def confirm_payment(shop, order, payment_ref):
    if order.status == "cancelled":
        ask_for_refund(shop, order, payment_ref, "late")
    if order.status == "paid":
        if payment_ref == order.payment_ref:
            raise Replay
        ask_for_refund(shop, order, payment_ref, "duplicate")
    switch_to(order, payment_ref, "paid")
    order.status = "paid"
    order.paid_at = shop.now()
    order.expires_at = None
    for at, units in holdings(shop, order).items():
        shop.move(
            *at, "allocate", reserved=-units, allocated=units, order_key=order.key
        )
    announce(shop, "paid", order, order.quantities())


def refunds_due(order):
    return {
        ref: fate
        for ref, fate in order.payments.items()
        if fate in TO_REFUND and ref not in order.resolved
    }


@transition
def resolve_payment(shop, order, payment_ref):
    if payment_ref in order.resolved:
        raise Replay
    if payment_ref not in refunds_due(order):
        raise Refusal("nothing_due")
    order.resolved.add(payment_ref)
