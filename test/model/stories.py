"""Short runs of calls that lead to states which chance alone seldom reaches.

A story only chooses calls. The model judges them like any others, whether or
not the shop's state lets the story go as planned.
"""

from calls.parts import DAY, INSTANT, LOCATIONS, PLAIN_SKUS, REFS
from database import clock
from reference.sales import RULES

SALE = "story"
TAKE_A_LOCATION = (
    "create_item decrement decrement_cas increment set_available set_on_hand"
    " set_on_hand_batch expect_inbound receive_inbound move_order ship return_lines"
).split()


def open_sale(calls, sku, **rules):
    unset = [rule for rule in RULES if rules.get(rule) is None and rule != "exclusive"]
    sale = {"sale_key": SALE, "skus": [sku], "exclusive": False}
    yield "set_sale", {**sale, **rules, "unset": unset}
    yield "increment", {"sku": sku, "quantity": 6, "location": calls.location_of(sku)}


def placing(calls, key, sku, quantity=2, **terms):
    """An order of one line, by any of the three functions."""
    line = {"sku": sku, "quantity": quantity}
    order = {"order_key": key, "lines": [line], **terms}
    return calls.one(
        ("place_order", {"order_key": key, **line, **terms}),
        ("place_cart", order),
        ("place_batch", {"orders": [order]}),
    )


def rules_tighten(calls, key, sku):
    terms = {"sale_key": SALE, "buyer": "story"}
    yield from open_sale(calls, sku)
    yield placing(calls, key, sku, **terms)
    tighter = [
        {"quantity": 2},
        {"per_buyer": 2},
        {"starts_at": calls.moments[0] + DAY},
        {"ends_at": calls.moments[0]},
    ]
    for rule in tighter[: calls.one(2, 3, 4, 4)]:
        yield "set_sale", {"sale_key": SALE, **rule}
        yield "sale_status", {"sale_key": SALE}
        lines = [{"sku": sku, "quantity": calls.one(3, 3, 4, 1)}]
        yield "amend_order", {"order_key": key, "lines": lines}
        yield placing(calls, calls.new_order_key(), sku, **terms)


def same_address(calls, key, sku):
    terms = {"sale_key": SALE, "context": {"address": "3 Hill Way"}}
    window = calls.one(None, DAY, DAY, INSTANT)
    order = {"order_key": key}
    yield from open_sale(calls, sku, max_per_address=1, address_window=window)
    yield placing(calls, calls.new_order_key(), sku, **terms)
    yield placing(calls, key, sku, **terms)
    if calls.chance(0.7):
        yield "confirm_payment", {**order, "payment_ref": "p1"}
    for _ in range(2):
        yield "ship", order
        yield "review_order", {**order, "approve": calls.chance(0.4)}
    yield "resolve_payment", {**order, "payment_ref": "p1"}


def goods_go_missing(calls, key, sku):
    order = {"order_key": key}
    yield placing(calls, key, sku)
    yield "confirm_payment", {**order, "payment_ref": "p1"}
    level = {"sku": sku, "location": calls.location(1, calls.held_at(key))}
    yield "set_on_hand", {**level, "quantity": calls.one(0, 1)}
    yield "set_available", {**level, "quantity": calls.one(0, 5, 5)}
    yield "ship", order
    yield "increment", {**level, "quantity": calls.one(1, 20)}
    yield calls.one("ship", "cancel_lines"), order
    for _ in range(2):
        yield "return_lines", {**order, "restock": calls.chance(0.5)}


def payment_comes_late(calls, key, sku):
    order = {"order_key": key}
    yield placing(calls, key, sku, ttl=INSTANT)
    yield calls.one(
        ("extend_order", {**order, "ttl": DAY}),
        ("amend_order", {**order, "lines": [{"sku": sku, "quantity": 1}]}),
        ("fail_payment", {**order, "payment_ref": calls.one(None, *REFS)}),
    )
    yield placing(calls, key, sku)
    for function in ("confirm_payment", "resolve_payment") * 2:
        yield function, {**order, "payment_ref": "p1"}


def gateway_stutters(calls, key, sku):
    yield placing(calls, key, sku)
    for _ in range(8):
        function = calls.one("begin_payment", "fail_payment")
        yield function, {"order_key": key, "payment_ref": calls.one(None, *REFS)}


def counts_cross(calls, _, sku):
    """An older count is stale only at the location of the newer one."""
    level = {"sku": sku, "quantity": 12, "location": calls.location_of(sku)}
    earlier = {"counted_at": clock()}
    yield "set_on_hand", level
    yield "set_on_hand", {**level, **earlier, "location": calls.location_of(sku)}
    counts = [level, {**level, "location": calls.location_of(sku)}]
    yield "set_on_hand_batch", {"counts": counts[: calls.one(1, 2)], **earlier}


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
    rules_tighten,
    same_address,
    goods_go_missing,
    payment_comes_late,
    gateway_stutters,
    counts_cross,
)
IF_LOCATED = (
    order_is_spread,
    order_is_spread,
    order_stays_whole,
    item_finds_its_place,
    transfer_is_damaged,
    location_is_wrong,
)


def tell(calls):
    story = calls.one(*STORIES, *IF_LOCATED * calls.located)
    for function, arguments in story(
        calls, calls.new_order_key(), calls.one(*PLAIN_SKUS)
    ):
        yield function, {**arguments, "shop": calls.shop_name}
