"""Arguments for the functions that place an order and act on it."""

from reference.holdings import holdings
from reference.payments import refunds_due

from .parts import (
    ADDRESSES,
    BUYERS,
    DAY,
    HOUR,
    INSTANT,
    IPS,
    PLAIN_SKUS,
    REFS,
    SALE_SKUS,
    SALES,
    SKUS,
    Parts,
)


class OrderCalls(Parts):
    def lines(self, sale_key):
        usual = SALE_SKUS * 3 + PLAIN_SKUS if sale_key else PLAIN_SKUS * 4 + SALE_SKUS
        return [
            self.line(self.sku(usual), self.quantity())
            for _ in range(self.one(1, 1, 2, 2, 3))
        ]

    def context(self):
        registered = self.moments[0] - self.one(HOUR, 40 * DAY, 400 * DAY)
        return {
            "ip": self.maybe(0.93, *IPS),
            "address": self.maybe(0.93, *ADDRESSES),
            "registered_at": self.maybe(0.93, registered.isoformat()),
            "spend": self.maybe(0.93, 99.5, 100, 100, 5000),
            "tags": self.maybe(0.93, ["captcha"], *[["member", "x", "captcha"]] * 3),
        }

    def sourcing(self):
        if not self.located:
            return {}
        listed = [self.place() for _ in range(self.one(1, 2, 2, 3, 4))]
        return {
            "locations": self.maybe(0.5, listed),
            "split": self.maybe(0.5, True, False),
        }

    def order(self):
        """A new order, now and then under a used key, or an earlier one again."""
        if self.placed and self.chance(0.12):
            again = self.one(*self.placed[-10:])
            again = again | (self.sourcing() if self.chance(0.2) else {})
            return {**again, "lines": again["lines"][::-1], "ttl": self.ttl()}
        sale_key = self.maybe(0.55, *SALES * 8, "none")
        order = {
            "order_key": self.fresh(self.order_keys, 0.08),
            "lines": self.lines(sale_key),
            "buyer": self.maybe(0.93, *BUYERS),
            "ttl": self.ttl(),
            "sale_key": sale_key,
            "context": self.maybe(0.95 if sale_key else 0.3, self.context()),
            **self.sourcing(),
        }
        self.placed.append(order)
        return order

    def order_key(self, *wishes):
        """Mostly an order that fulfils one of the wishes."""
        orders = list(self.shop.orders.values())
        suitable = list(filter(self.one(*wishes), orders))[-6:]
        if not orders or self.chance(0.05):
            return "none"
        return self.one(*(suitable if suitable and self.chance(0.75) else orders)).key

    def place_cart(self):
        return self.order()

    def place_order(self):
        order = dict(self.order())
        line = order.pop("lines")[0]
        return {**order, "sku": str(line["sku"]), "quantity": int(line["quantity"])}

    def place_batch(self):
        return {"orders": [self.order() for _ in range(self.one(1, 3, 6))]}

    def begin_payment(self):
        return {
            "order_key": self.order_key(is_open, has_payments),
            "payment_ref": self.maybe(0.8, *REFS),
            "pay_within": self.maybe(0.3, HOUR, INSTANT),
            "retry": self.maybe(0.4, True, True, False),
        }

    def fail_payment(self):
        key = self.order_key(is_open, is_paying, has_payments)
        return {"order_key": key, "payment_ref": self.maybe(0.8, *REFS)}

    def confirm_payment(self):
        key = self.order_key(is_open, is_open, is_paying, in_review, ran_out)
        revive = self.maybe(0.6, True, True, False)
        return {"order_key": key, "payment_ref": self.one(*REFS), "revive": revive}

    def defer_payment(self):
        return {"order_key": self.order_key(is_open, is_paying, in_review)}

    def resolve_payment(self):
        key = self.order_key(has_refund)
        return {"order_key": key, "payment_ref": self.one(*REFS)}

    def cancel_order(self):
        key = self.order_key(is_open, is_paying)
        return {
            "order_key": key,
            "reason": self.maybe(0.1, "expired") or self.reason(),
            "force": self.maybe(0.5, True),
        }

    def extend_order(self):
        return {"order_key": self.order_key(is_open), "ttl": self.ttl() or 5 * HOUR}

    def amend_order(self):
        key = self.order_key(
            is_pending,
            is_pending_in_sale,
            is_pending_in_sale,
            is_pending_whole,
            to_ship,
            has_shipped,
            *[is_waiting] * self.ruled,
        )
        order = self.shop.orders.get(key)
        lines = self.lines(order and order.sale_key)
        if order and self.chance(0.4):
            kept = [self.line(sku, line.quantity) for sku, line in order.lines.items()]
            lines = kept + lines[: self.one(0, 1, 1)]
        return {
            "order_key": key,
            "lines": lines,
            "idempotency_key": self.key(),
            "paid": self.maybe(
                0.9 if order and order.is_allocated else 0.2, *[True] * 5, False
            ),
        }

    def skus_of(self, key):
        return list(self.shop.orders[key].lines) if key in self.shop.orders else SKUS

    def held_at(self, key):
        order = self.shop.orders.get(key)
        return order and [location for _, location in holdings(self.shop, order)]

    def move_order(self):
        key = self.order_key(is_open, to_ship, is_spread, *[is_waiting] * self.ruled)
        skus = self.skus_of(key)
        return {
            "order_key": key,
            "location": self.place(self.stocked_at(skus[0])),
            "lines": self.maybe(0.5, self.some_lines(skus)),
        }

    def paid_units(self, *wishes):
        key = self.order_key(*wishes, *[is_paid_and_waiting] * self.ruled)
        return {"order_key": key, **self.all_or_lines(self.skus_of(key))}

    def ship(self):
        def is_short(order):
            items = (self.shop.items[sku] for sku in order.lines)
            return to_ship(order) and any(item.total("shortfall") for item in items)

        arguments = self.paid_units(to_ship, to_ship_from_several, is_short, in_review)
        held_at = self.held_at(arguments["order_key"])
        return {
            **arguments,
            "location": self.location(0.4, held_at),
            "occurred_at": self.recent_moment(),
        }

    def cancel_lines(self):
        arguments = self.paid_units(to_ship, to_ship_from_several)
        return {**arguments, "reason": self.reason()}

    def return_lines(self):
        return {
            **self.paid_units(has_shipped),
            "restock": self.chance(0.6),
            "location": self.location(0.4),
            "occurred_at": self.recent_moment(),
        }

    def review_order(self):
        return {"order_key": self.order_key(in_review), "approve": self.chance(0.4)}


def is_pending(order):
    return order.status == "pending"


def is_pending_in_sale(order):
    return is_pending(order) and order.sale is not None


def is_paying(order):
    return order.status == "paying"


def is_open(order):
    return is_pending(order) or is_paying(order)


def has_payments(order):
    return is_open(order) and bool(order.payments)


def ran_out(order):
    return order.status == "cancelled" and order.ran_out


def has_refund(order):
    return bool(refunds_due(order))


def in_review(order):
    return order.review == "open"


def to_ship(order):
    return order.is_allocated and any(line.unshipped for line in order.lines.values())


def has_shipped(order):
    return any(line.shipped for line in order.lines.values())


def is_spread(order):
    return any(len(line.sources) > 1 for line in order.lines.values())


def to_ship_from_several(order):
    return to_ship(order) and is_spread(order)


def is_pending_whole(order):
    return is_pending(order) and not order.split


def is_waiting(order):
    return any(line.backordered for line in order.lines.values())


def is_paid_and_waiting(order):
    return order.is_allocated and is_waiting(order)
