"""Stories of moving in and cleaning up."""

from calls.parts import PLAIN_SKUS

from .orders import SALE, open_sale, placing


def shop_moves_in(calls, key, sku):
    """The import is repeated, and so is the client's own placement."""
    rows = [calls.imported(one, [sku]) for one in (key, calls.new_order_key())]
    line = rows[0]["lines"][0]
    level = {"sku": sku, "location": line["location"]}
    yield "set_on_hand", {**level, "quantity": calls.one(0, 1, 3)}
    yield "import_orders", {"orders": rows}
    yield "health", {}
    yield "increment", {**level, "quantity": calls.one(2, 30)}
    yield "import_orders", {"orders": rows}
    yield placing(calls, key, sku, int(line["quantity"]), buyer=rows[0]["buyer"])


def item_is_renamed(calls, key, sku):
    """Requests come again under both SKUs, and the item gets its own back."""
    new_sku = calls.one(sku.lower(), f"{sku} 2", f"z{sku}")
    other, idempotency_key = calls.one(*PLAIN_SKUS), calls.key(1)
    inbound = {"inbound_key": calls.fresh(calls.inbound_keys, 0), "location": "default"}
    keyed = {"idempotency_key": calls.key(1), "location": "default"}

    def requests(name):
        lines = [{"sku": one, "quantity": 1} for one in (name, other)]
        order = {"order_key": key, "lines": lines}
        yield "increment", {"sku": name, "quantity": 3, **keyed}
        yield "place_cart", order
        yield "amend_order", {**order, "idempotency_key": idempotency_key}
        yield "expect_inbound", {**inbound, "lines": lines}

    yield from requests(sku)
    yield "rename_item", {"sku": sku, "new_sku": new_sku}
    yield from requests(calls.one(sku, new_sku, new_sku))
    yield "rename_item", {"sku": new_sku, "new_sku": calls.one(new_sku, other)}
    yield "rename_item", {"sku": new_sku, "new_sku": sku}


def buyer_leaves(calls, key, sku):
    order, buyer = {"order_key": key}, {"buyer": f"buyer {key}"}
    first = placing(calls, key, sku, **buyer, sale_key=calls.maybe(0.5, SALE))
    yield from open_sale(calls, sku)
    yield first
    yield calls.one(("forget_buyer", buyer), ("block", buyer))
    if calls.chance(0.5):
        yield "confirm_payment", {**order, "payment_ref": "p1"}
    yield "ship", order
    yield "cancel_order", order
    yield "forget_buyer", buyer
    yield "end_sale", {"sale_key": SALE}
    yield "forget_buyer", buyer
    yield first
    yield "take_events", {"subscriber": "all", "max_events": 1000}


STORIES = (shop_moves_in, item_is_renamed, buyer_leaves)
