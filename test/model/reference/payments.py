"""Paying for an order, and the payments that have to be refunded."""

from datetime import timedelta

from . import sales
from .backorders import take
from .holdings import holdings
from .orders import (
    announce,
    check_in_time,
    check_items,
    check_open,
    expire,
    is_overdue,
    transition,
)
from .shop import Refusal, Replay
from .sourcing import source

TO_REFUND = ("late", "duplicate", "outdated", "rejected")


def is_dead(order, ref):
    return order.payments.get(ref) in ("failed", "superseded", "outdated")


def has_attempt(order):
    """A deferred order is paying even while no payment is in progress."""
    return bool(order.payment_ref) if order.deferred else order.status == "paying"


def is_stuck(shop, order):
    waits = order.status == "paying" and not order.deferred
    return waits and shop.has_passed(order.paying_since + timedelta(hours=1))


def is_in_progress(order, ref):
    """NULL, on either side, matches the payment in progress."""
    same = ref is None or order.payment_ref in (None, ref)
    return has_attempt(order) and same and not is_dead(order, ref)


def record(order, ref, fate):
    if ref is not None:
        order.payments[ref] = fate


def switch_to(order, ref, fate):
    record(order, order.payment_ref, "superseded")
    record(order, ref, fate)
    order.payment_ref = ref
    order.just_failed = False


@transition
def begin_payment(shop, order, payment_ref=None, pay_within=None, retry=False):
    check_open(order)
    renews = retry and payment_ref in order.outdated
    if is_in_progress(order, payment_ref) and not renews:
        raise Replay
    if order.deferred and payment_ref is None:
        raise Replay
    check_in_time(shop, order)
    if is_dead(order, payment_ref):
        if not retry or order.payments[payment_ref] == "outdated":
            raise Refusal("stale_payment")
    switch_to(order, payment_ref, "in_progress")
    order.begun |= {payment_ref} - {None}
    order.outdated.discard(payment_ref)
    if order.status == "pending":
        order.status, order.paying_since = "paying", shop.now()
    if not order.deferred:
        pay_within = pay_within or shop.settings["payment_timeout"]
        order.expires_at = pay_within and shop.now() + pay_within
    shop.notify("paying", order)


def allocate(shop, order):
    for at, units in holdings(shop, order).items():
        shop.move(
            *at, "allocate", reserved=-units, allocated=units, order_key=order.key
        )


@transition
def defer_payment(shop, order):
    check_open(order)
    if order.deferred:
        raise Replay
    check_in_time(shop, order)
    allocate(shop, order)
    order.status, order.deferred_at, order.expires_at = "paying", shop.now(), None
    order.just_failed = False
    shop.notify("paying", order, deferred=True)


def repeats_failure(order, ref):
    if order.status == "cancelled":
        return order.just_failed and (
            ref is None or order.payments.get(ref) == "failed"
        )
    if order.status != "paid" and not has_attempt(order):
        return order.just_failed if ref is None else order.payments.get(ref) == "failed"
    return False


@transition
def fail_payment(shop, order, payment_ref=None):
    if repeats_failure(order, payment_ref):
        raise Replay
    check_open(order)
    if order.payments.get(payment_ref) == "outdated":
        raise Refusal("stale_payment")
    if has_attempt(order) and not is_in_progress(order, payment_ref):
        record(order, payment_ref, "failed")
        raise Refusal("stale_payment")
    record(order, payment_ref or order.payment_ref, "failed")
    order.payment_ref = None
    if not order.deferred:
        order.status, order.expires_at = "pending", order.deadline
    shop.notify("payment_failed", order)
    if is_overdue(shop, order):
        expire(shop, order)
    order.just_failed = True


def ask_for_refund(shop, order, ref, fate):
    known = order.payments.get(ref) == fate
    if not known:
        order.payments[ref] = fate
        shop.notify(f"{fate}_payment", order, payment_ref=ref)
    raise Refusal(f"{fate}_payment", replayed=known)


def plan_revival(shop, order, ref):
    """Where a cancelled order would get its units again, or None."""
    if not order.ran_out or ref in order.outdated | order.resolved:
        return None
    wanted, sale = order.quantities(), order.sale
    if sale and sale.per_buyer is not None and order.buyer is None:
        return None
    try:
        check_items(shop, wanted, wanted)
        sales.check_not_sale_only(shop, wanted, sale)
        if sale:
            units = sum(wanted.get(sku, 0) for sku in sale.skus)
            sales.check_caps(sale, order.buyer, units)
        return source(shop, wanted, order.locations, order.split)
    except Refusal:
        return None


def mark_paid(shop, order, ref):
    switch_to(order, ref, "paid")
    order.status, order.paid_at, order.expires_at = "paid", shop.now(), None
    announce(shop, "paid", order, order.quantities())


def revive_order(shop, order, ref, plans):
    order.payment_ref = order.cancelled_at = order.cancel_reason = None
    order.counts_for_address = False
    if order.review == "lapsed":
        order.review = "open"
    mark_paid(shop, order, ref)
    for sku, units in order.quantities().items():
        order.count_for_sale(sku, units)
    take(shop, order, plans, "revive")


@transition
def confirm_payment(shop, order, payment_ref, revive=False):
    fate = order.payments.get(payment_ref)
    if fate == "outdated" or (fate == "late" and order.status == "paid"):
        ask_for_refund(shop, order, payment_ref, fate)
    elif order.status == "cancelled":
        plans = revive and plan_revival(shop, order, payment_ref)
        if not plans:
            ask_for_refund(shop, order, payment_ref, "late")
        revive_order(shop, order, payment_ref, plans)
    elif order.status == "paid":
        if payment_ref == order.payment_ref:
            raise Replay
        ask_for_refund(shop, order, payment_ref, "duplicate")
    elif payment_ref in order.outdated:
        if payment_ref == order.payment_ref:
            order.payment_ref = None
        ask_for_refund(shop, order, payment_ref, "outdated")
    else:
        if not order.deferred:
            allocate(shop, order)
        mark_paid(shop, order, payment_ref)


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
