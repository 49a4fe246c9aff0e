"""Stories of messages and payments that come late, or out of order."""

from calls.parts import INSTANT, REFS
from database import clock

from .orders import SALE, open_sale, placing
from .policies import level_of, lines, ordering


def messages_cross(calls, key, sku):
    """A count is entered late and leaves a deficit. Older messages follow."""
    level, order = level_of(calls, sku), {"order_key": key}
    inbound = {"inbound_key": calls.fresh(calls.inbound_keys, 0)}
    place = {"location": level["location"]}
    yield "increment", {**level, "quantity": 12}
    yield ordering(calls, key, level, 4)
    yield "defer_payment", order
    yield "expect_inbound", {**inbound, **lines(sku, 9), **place}
    moments = [clock()]
    count = {**level, "counted_at": clock()}
    yield "decrement", {**level, "quantity": 5, "force": True}
    moments += [count["counted_at"], clock(), clock()]
    yield "set_on_hand", {**count, "quantity": calls.one(0, 2, 7)}
    moments.append(clock())
    for _ in range(6):
        units, when = calls.one(1, 2, 3), {"occurred_at": calls.one(*moments)}
        part = {**lines(sku, units), **when, "idempotency_key": calls.key(1)}
        transfer = {
            "inbound_key": calls.fresh(calls.inbound_keys, 0),
            "from_location": level["location"] or "default",
            "to_location": "cage",
        }
        yield calls.one(
            ("increment", {**level, **when, "quantity": units}),
            ("decrement", {**level, **when, "quantity": units}),
            ("ship", {**order, **part}),
            ("return_lines", {**order, **part, "restock": True}),
            ("receive_inbound", {**inbound, **part}),
            ("send_transfer", {**transfer, **lines(sku, units), **when}),
        )
    yield "set_on_hand", {**level, "quantity": 9, "counted_at": calls.one(*moments)}


def ref(calls, key, **more):
    return {"order_key": key, "payment_ref": calls.one("p1", *REFS), **more}


def cart_grows(calls, key, sku):
    order = {"order_key": key}
    yield placing(calls, key, sku, 1)
    yield "begin_payment", {**order, "payment_ref": "p1"}
    yield calls.one("fail_payment", "defer_payment"), order
    yield "amend_order", {**order, **lines(sku, 2), "paid": True}
    for _ in range(5):
        yield calls.one(
            ("confirm_payment", ref(calls, key)),
            ("confirm_payment", {**order, "payment_ref": "p1"}),
            ("begin_payment", ref(calls, key, retry=calls.chance(0.7))),
            ("fail_payment", ref(calls, key)),
        )


def cash_on_delivery(calls, key, sku):
    order = {"order_key": key}
    yield placing(calls, key, sku, 3, ttl=calls.maybe(0.15, INSTANT))
    yield "defer_payment", order
    for _ in range(7):
        part = {**order, **lines(sku, calls.one(1, 2)), "idempotency_key": calls.key(1)}
        total = {**order, **lines(sku, calls.one(1, 2, 5)), "paid": True}
        yield calls.one(
            (calls.one("ship", "ship", "cancel_lines"), part),
            (calls.one("ship", "cancel_lines"), part),
            ("amend_order", total),
            ("cancel_order", {**order, "force": calls.chance(0.7)}),
            (calls.one("begin_payment", "fail_payment"), ref(calls, key)),
            (calls.one("begin_payment", "fail_payment", "defer_payment"), order),
        )
    yield "confirm_payment", ref(calls, key)


def order_is_revived(calls, key, sku):
    order = {"order_key": key}
    terms = {"sale_key": SALE, "buyer": key, "context": {"address": "4 Dale End"}}
    yield from open_sale(calls, sku, max_per_address=1, per_buyer=calls.one(None, 3))
    yield placing(calls, key, sku, ttl=INSTANT, **terms)
    yield calls.one(
        ("defer_payment", order),
        ("fail_payment", ref(calls, key)),
        ("cancel_order", {**order, "reason": "expired"}),
    )
    for _ in range(5):
        yield calls.one(
            *[("confirm_payment", ref(calls, key, revive=True))] * 2,
            (calls.one("confirm_payment", "resolve_payment"), ref(calls, key)),
            placing(calls, calls.new_order_key(), sku, **terms),
            ("end_sale", {"sale_key": SALE}),
        )


STORIES = (*[messages_cross] * 2, cart_grows, cash_on_delivery, order_is_revived)
