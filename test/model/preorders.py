"""Activities that keep backorders, receipts and rules moving under load."""

from datetime import timedelta

from activities import DAY, Order, as_lines
from database import clock


def preorder(client, shop):
    """Join the queue. Most orders stay in it, paid or not."""
    rng, order = client.rng, Order(client, shop)
    ttl = DAY if rng.random() < 0.85 else timedelta(milliseconds=rng.randint(1, 300))
    asked_at = clock()
    order.place({"early": rng.randint(1, 3)}, "ok", ttl)
    client.journal.turns[shop, order.key] = (asked_at, clock())
    if ttl < DAY:
        return
    yield
    if rng.random() < 0.2:
        order.transition("cancel_order")
    elif rng.random() < 0.6:
        order.transition("confirm_payment", payment_ref="pay")
        yield
        order.ship()


def deliver(client, shop):
    """A delivery is announced, and comes in part."""
    inbound = {"inbound_key": client.new_key(), "shop": shop}
    client.change("expect_inbound", "ok", lines=as_lines({"early": 6}), **inbound)
    yield
    key, units = client.new_key(), client.rng.randint(1, 5)
    part = {"lines": as_lines({"early": units}), "idempotency_key": key}
    client.change("receive_inbound", "ok", **part, **inbound)
    client.journal.movements[shop, key, "early"] = units
    client.change("close_inbound", "ok", **inbound)


def sell_at_till(client, shop):
    """It may take safety stock, but nothing that has come for the queue."""
    key = client.new_key()
    request = {"sku": "early", "idempotency_key": key, "shop": shop}
    if client.change("decrement", "ok insufficient", **request)["ok"]:
        client.journal.movements[shop, key, "early"] = -1


def change_policy(client, shop):
    rules = {
        "safety_stock": client.rng.choice((0, 3, 12)),
        "backorder_limit": client.rng.choice((0, 6, 20)),
    }
    client.call("set_policy", "ok", sku="counted", **rules, shop=shop)


def settle(client, _):
    """This races the worker."""
    client.operation(lambda: client.send("settle", {}))


ACTIVITIES = {preorder: 8, deliver: 2, sell_at_till: 1, change_policy: 1, settle: 1}
