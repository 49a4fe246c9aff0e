"""Stories of a shop with several locations."""

from calls.parts import DAY, LOCATIONS, PLAIN_SKUS
from database import clock

from .orders import placing

TAKE_A_LOCATION = (
    "create_item decrement decrement_cas increment set_available set_on_hand"
    " set_on_hand_batch expect_inbound receive_inbound move_order ship return_lines"
).split()


def scatter(calls, sku):
    """Leave a few units at each location, so that no one of them has a large order."""
    for location in LOCATIONS[:3]:
        level = {"sku": sku, "location": location}
        yield "set_available", {**level, "quantity": calls.one(1, 2, 3)}


def order_is_spread(calls, key, sku):
    order, listed = {"order_key": key}, calls.maybe(0.7, calls.some(LOCATIONS, 4))
    first = placing(calls, key, sku, 4, locations=listed and listed + LOCATIONS[:3])

    def units(*choices):
        lines = [{"sku": sku, "quantity": calls.one(*choices)}]
        return {**order, "lines": lines, "idempotency_key": calls.key(1)}

    yield from scatter(calls, sku)
    yield first
    yield "set_location", {"location": calls.place(), "priority": calls.one(0, 300)}
    yield "amend_order", units(3, 5)
    yield "confirm_payment", {**order, "payment_ref": "p1"}
    lost = {"sku": sku, "location": calls.place(calls.held_at(key))}
    yield "set_on_hand", {**lost, "quantity": calls.one(0, 1)}
    for _ in range(3):
        yield calls.one(
            ("ship", units(1, 2, 3)),
            ("ship", {**order, "location": calls.place()}),
            ("cancel_lines", units(1, 2)),
            (
                "move_order",
                {**order, "location": calls.place(), "lines": units(1, 2)["lines"]},
            ),
        )
    yield "ship", order
    for _ in range(2):
        yield "return_lines", {
            **units(1, 2),
            "restock": True,
            "location": calls.location(0.3),
        }
    yield first


def order_stays_whole(calls, key, sku):
    """An order that may not be split is moved, perhaps off its list, and amended."""
    order, other = {"order_key": key}, calls.one(*PLAIN_SKUS)
    yield from scatter(calls, sku)
    yield placing(calls, key, sku, locations=calls.some(LOCATIONS[:3], 3), split=False)
    part = calls.maybe(0.5, [{"sku": sku, "quantity": 1}])
    yield "move_order", {**order, "location": calls.place(), "lines": part}
    for skus in calls.rng.sample([[sku], [sku, other], [other]], 3):
        lines = [{"sku": one, "quantity": calls.one(1, 2, 3)} for one in skus]
        yield "amend_order", {**order, "lines": lines}


def item_finds_its_place(calls, key, _):
    """NULL means another level as a new item's levels appear and get movements."""
    item = {"sku": f"fresh {key}"}
    yield "create_item", {**item, "location": calls.location(0.7)}
    for _ in range(4):
        level = {**item, "location": calls.location(0.6)}
        lines = [{**item, "quantity": 1}]
        inbound_key = calls.fresh(calls.inbound_keys, 0)
        yield calls.one(
            ("increment", {**level, "quantity": 3}),
            ("increment", {**item, "quantity": 3, "location": "cage"}),
            (
                "set_on_hand",
                {**level, "quantity": calls.one(0, 2), "expected_version": 0},
            ),
            (
                "expect_inbound",
                {
                    "inbound_key": inbound_key,
                    "lines": lines,
                    "location": level["location"],
                },
            ),
            ("set_on_hand_batch", {"counts": [*lines, {**level, "quantity": 0}]}),
        )
        yield calls.one("decrement", "decrement_cas"), item


def transfer_is_damaged(calls, _, sku):
    """It arrives in parts, and both ends are counted as of a time in between."""
    origin, goal = calls.rng.sample(LOCATIONS, 2)
    inbound = {"inbound_key": calls.fresh(calls.inbound_keys, 0)}
    lines = [{"sku": sku, "quantity": 2}]
    sent = {**inbound, "lines": lines * 2, "from_location": origin, "to_location": goal}
    yield "increment", {"sku": sku, "quantity": 4, "location": origin}
    moments = [clock()]
    yield "send_transfer", sent
    for location in (None, "cage", None):
        moments.append(clock())
        part = {"lines": lines, "idempotency_key": calls.key(1), "location": location}
        yield "receive_inbound", {**inbound, **part}
        yield calls.one(
            (
                "send_transfer",
                {**sent, "due_at": calls.moments[0] + calls.one(-DAY, DAY)},
            ),
            ("close_inbound", inbound),
            ("receive_inbound", inbound),
        )
    for location in (origin, goal):
        count = {"quantity": 9, "counted_at": calls.one(*moments)}
        yield "set_on_hand", {"sku": sku, "location": location, **count}


def location_is_wrong(calls, *_):
    """Calls are sent with a location that does not exist, with none, and with two."""
    for function in calls.rng.sample(TAKE_A_LOCATION, 4):
        arguments = getattr(calls, function)()
        for location in ("nowhere", None, calls.place(), calls.place()):
            if location or function != "move_order":
                yield function, {**arguments, "location": location}


STORIES = (
    order_is_spread,
    order_is_spread,
    order_stays_whole,
    item_finds_its_place,
    transfer_is_damaged,
    location_is_wrong,
)
