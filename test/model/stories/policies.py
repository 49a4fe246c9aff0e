"""Stories of safety stock, backorders and alerts."""

from calls.parts import DAY, LOCATIONS

from .orders import placing

SETTLE = ("settle", {})


def level_of(calls, sku):
    return {
        "sku": sku,
        "location": calls.one(*LOCATIONS[:3]) if calls.located else None,
    }


def ordering(calls, key, level, quantity):
    listed = level["location"] and [level["location"]]
    return placing(calls, key, level["sku"], quantity, locations=listed)


def lines(sku, quantity):
    return {"lines": [{"sku": sku, "quantity": quantity}]}


def listing(level):
    listed = level["location"] and [level["location"]]
    return "availability", {"skus": [level["sku"]], "locations": listed}


def sell_out(calls, level, **rules):
    yield "set_policy", {**level, **rules}
    yield "set_available", {**level, "quantity": calls.one(0, 0, 1)}


def queue_forms(calls, key, sku):
    """The first order queues again behind the second, and units trickle in."""
    level, order = level_of(calls, sku), {"order_key": key}
    yield from sell_out(calls, level, backorder_limit=40)
    first = ordering(calls, key, level, 3)
    yield first
    yield ordering(calls, calls.new_order_key(), level, 2)
    yield "amend_order", {**order, **lines(sku, 6)}
    for _ in range(3):
        yield "increment", {**level, "quantity": calls.one(1, 2, 6)}
        yield calls.one(
            ("amend_order", {**order, **lines(sku, calls.one(2, 4, 7))}),
            ("set_available", {**level, "quantity": calls.one(0, 2)}),
            ordering(calls, calls.new_order_key(), level, 1),
            first,
        )
        yield calls.one(SETTLE, SETTLE, listing(level))
    yield "set_policy", {**level, "backorder_limit": calls.one(0, 1, 8)}


def paid_order_waits(calls, key, sku):
    level, order = level_of(calls, sku), {"order_key": key}
    yield from sell_out(calls, level, backorder_limit=40)
    yield ordering(calls, key, level, 4)
    yield "confirm_payment", {**order, "payment_ref": "p1"}
    for _ in range(2):
        for function in ("ship", calls.one("ship", "ship", "cancel_lines")):
            part = calls.one({}, lines(sku, calls.one(1, 2, 4, 5)))
            yield function, {**order, **part, "idempotency_key": calls.key(1)}
        yield "increment", {**level, "quantity": calls.one(1, 2)}
        yield SETTLE
    yield "ship", order


def buffer_meets_queue(calls, key, sku):
    """Units have come for a backorder, and much happens before the fill."""
    level = level_of(calls, sku)
    yield from sell_out(calls, level, backorder_limit=40, safety_stock=2)
    yield ordering(calls, key, level, 4)
    yield "increment", {**level, "quantity": calls.one(2, 4, 7)}
    for _ in range(5):
        yield calls.one(
            ("decrement", {**level, "quantity": calls.one(1, 2, 3)}),
            ("decrement", {**level, "quantity": calls.one(1, 3), "force": True}),
            ("decrement_cas", {**level, "quantity": calls.one(1, 2, 3)}),
            ("set_policy", {**level, "safety_stock": calls.one(0, 1, 5)}),
            ("set_on_hand", {**level, "quantity": calls.one(1, 4, 9)}),
            ("increment", {**level, "quantity": 1}),
            ("amend_order", {"order_key": key, **lines(sku, calls.one(1, 3))}),
            ("cancel_order", {"order_key": key}),
        )
        yield listing(level)
    yield SETTLE


def preorder(calls, key, _):
    """A new item is sold against deliveries, which then come late, in part or never."""
    sku = f"coming {key}"
    level = level_of(calls, sku)
    rules = {"safety_stock": calls.one(0, 2), "backorder_limit": calls.one(0, 0, 1)}
    yield "create_item", level
    yield "set_policy", {**level, **rules, "sell_incoming": True, "low_stock": 1}
    inbounds = [{"inbound_key": calls.fresh(calls.inbound_keys, 0)} for _ in range(3)]
    for inbound in inbounds:
        due_at = calls.maybe(0.8, *(calls.moments[0] + n * DAY for n in (1, 2, 3)))
        yield "expect_inbound", {**inbound, **lines(sku, 3), "due_at": due_at}
    for inbound in inbounds:
        yield ordering(calls, calls.new_order_key(), level, calls.one(2, 3, 4))
        yield listing(level)
        part = {**lines(sku, calls.one(1, 3)), "idempotency_key": calls.key(1)}
        yield calls.one(
            ("receive_inbound", {**inbound, **part}), ("close_inbound", inbound), SETTLE
        )


def level_crosses(calls, key, sku):
    level = level_of(calls, sku)
    yield "set_policy", {**level, "low_stock": 2}
    for _ in range(5):
        yield "set_available", {**level, "quantity": calls.one(0, 1, 2, 3, 3, 9)}
        yield calls.one(
            *[SETTLE] * 4,
            ("set_policy", {**level, **calls.policy(0.4)}),
            ordering(calls, calls.new_order_key(), level, 1),
        )
    yield "take_events", {"subscriber": "all", "max_events": 1000}


def backorder_finds_its_place(calls, key, sku):
    """Each location has a few units and an allowance of its own."""
    order = {"order_key": key}
    for location in LOCATIONS[:3]:
        limit = calls.one(0, 2, 4, 9)
        yield from sell_out(
            calls, {"sku": sku, "location": location}, backorder_limit=limit
        )
    terms = {"locations": calls.some(LOCATIONS, 4), "split": calls.chance(0.6)}
    yield placing(calls, key, sku, calls.one(2, 4), **terms)
    yield "amend_order", {**order, **lines(sku, calls.one(5, 7))}
    for _ in range(3):
        place = {"location": calls.one(*LOCATIONS[:3])}
        yield "increment", {"sku": sku, **place, "quantity": calls.one(1, 3, 6)}
        yield calls.one(
            ("move_order", {**order, **place, **lines(sku, calls.one(1, 2, 4))}),
            ("amend_order", {**order, **lines(sku, calls.one(1, 3, 8))}),
            ("set_location", {**place, "sellable": False}),
        )
        yield SETTLE
        yield "set_location", {**place, "sellable": True}


STORIES = (queue_forms, paid_order_waits, buffer_meets_queue, preorder, level_crosses)
IF_LOCATED = (backorder_finds_its_place,)
