"""Short runs of calls that lead to states which chance alone seldom reaches.

A story only chooses calls. The model judges them like any others, whether or
not the shop's state lets the story go as planned.
"""

from calls import DAY, INSTANT, PLAIN_SKUS, REFS
from reference.sales import RULES

SALE = "story"


def open_sale(calls, sku, **rules):
    unset = [rule for rule in RULES if rules.get(rule) is None and rule != "exclusive"]
    sale = {"sale_key": SALE, "skus": [sku], "exclusive": False}
    yield "set_sale", {**sale, **rules, "unset": unset}
    yield "increment", {"sku": sku, "quantity": 6}


def placing(calls, key, sku, **terms):
    """An order for two units, by any of the three functions."""
    order = {"order_key": key, "lines": [{"sku": sku, "quantity": 2}], **terms}
    return calls.one(
        ("place_order", {"order_key": key, "sku": sku, "quantity": 2, **terms}),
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
    yield "set_on_hand", {"sku": sku, "quantity": calls.one(0, 1)}
    yield "set_available", {"sku": sku, "quantity": calls.one(0, 5, 5)}
    yield "ship", order
    yield "increment", {"sku": sku, "quantity": calls.one(1, 20)}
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


STORIES = (
    rules_tighten,
    same_address,
    goods_go_missing,
    payment_comes_late,
    gateway_stutters,
)


def tell(calls):
    story = calls.one(*STORIES)
    for function, arguments in story(
        calls, calls.new_order_key(), calls.one(*PLAIN_SKUS)
    ):
        yield function, {**arguments, "shop": calls.shop_name}
