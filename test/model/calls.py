"""Random calls, drawn from few names so that they run into each other.

Time takes part without making a run depend on the machine's speed: a duration
is either an instant, which is over before the next call, or outlasts the round.
A rate either refills far too slowly to matter, or is too high to reach.
"""

from datetime import timedelta

from database import clock
from outcomes import EVENT_KINDS
from reference.payments import refunds_due
from reference.sales import RULES
from reference.shop import MAX_LEVEL

INSTANT = timedelta(microseconds=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
SLOW_RATE = 1 / 4096
FAST_RATE = 1e6

PLAIN_SKUS = ["A", "B", "17"]
SALE_SKUS = ["S", "T"]
SKUS = PLAIN_SKUS + SALE_SKUS
ODD_SKUS = ["new", "Neu", "né", "a", "none"]
SALES = ["drop", "club", "rated"]
BUYERS = ["ann", "Ann", "bo", "cy", "o'dd"]
IPS = ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.200", "198.51.100.7", "2001:db8::1"]
NETWORKS = ["192.0.2.0/25", "198.51.100.7", "2001:db8::/32"]
ADDRESSES = ["1 Main St", " 1  MAIN st", "1MainSt", "2 Side Rd"]
REFS = ["p1", "p2", "p3"]

BAD_NAMES = [None, "", "x" * 256]
BAD_LINES = [[], [{"sku": "A", "quantity": 0}], [{"sku": "A", "quantity": 1, "x": 1}]]
BAD_VALUES = {
    **dict.fromkeys(("shop", "sku", "order_key", "name", "subscriber"), BAD_NAMES),
    "quantity": [-1, MAX_LEVEL + 1],
    "ttl": [timedelta(0), -HOUR, 367 * DAY],
    "lines": BAD_LINES,
    "context": [{"colour": "red"}, {"ip": "nowhere"}],
}

# How often each function is called, relative to the others.
WEIGHTS = {
    "create_item": 1,
    "decrement": 3,
    "decrement_cas": 3,
    "increment": 6,
    "set_available": 4,
    "set_on_hand": 5,
    "set_on_hand_batch": 2,
    "lock_item": 1,
    "archive_item": 3,
    "repair": 1,
    "available": 1,
    "place_order": 12,
    "place_cart": 12,
    "place_batch": 4,
    "begin_payment": 9,
    "fail_payment": 7,
    "confirm_payment": 10,
    "cancel_order": 4,
    "extend_order": 3,
    "amend_order": 14,
    "ship": 8,
    "cancel_lines": 3,
    "return_lines": 4,
    "resolve_payment": 2,
    "review_order": 3,
    "set_sale": 7,
    "end_sale": 1,
    "sale_status": 3,
    "block": 1,
    "unblock": 2,
    "rate_limit": 1,
    "acquire_lease": 2,
    "renew_lease": 1,
    "release_lease": 1,
    "subscribe": 1,
    "unsubscribe": 0.5,
    "take_events": 3,
}


class Calls:
    """Makes arguments for one shop, with a method for each function."""

    def __init__(self, rng, model, shop_name):
        self.rng = rng
        self.model = model
        self.shop_name = shop_name
        self.moments = [clock()]
        self.order_keys = ["0"]
        self.keys = ["0"]  # an order key as well, to show that the two never meet
        self.placed = []
        self.history = []

    @property
    def shop(self):
        return self.model.shops[self.shop_name]

    def chance(self, probability):
        return self.rng.random() < probability

    def one(self, *choices):
        return self.rng.choice(choices)

    def maybe(self, probability, *choices):
        return self.one(*choices) if self.chance(probability) else None

    def some(self, choices, most):
        return self.rng.sample(choices, self.rng.randint(1, most))

    def draw(self, functions):
        """A new call, or a recent one again."""
        self.moments.append(clock())
        if self.history and self.chance(0.15):
            return self.one(*self.history[-4:])
        (function,) = self.rng.choices(functions, [WEIGHTS[f] for f in functions])
        arguments = {**getattr(self, function)(), "shop": self.shop_name}
        if self.chance(0.5):
            arguments = {k: v for k, v in arguments.items() if v is not None}
        self.history.append((function, arguments))
        return function, arguments

    def spoil(self, arguments):
        """The same arguments, with one that is malformed."""
        if "orders" in arguments:
            bad = {"order_key": "bad", "lines": self.one(*BAD_LINES)}
            return {**arguments, "orders": [*arguments["orders"], bad]}
        name = self.one(*(name for name in arguments if name in BAD_VALUES))
        return {**arguments, name: self.one(*BAD_VALUES[name])}

    def opening(self):
        """The calls that stock a new shop."""
        calls = [("subscribe", {"subscriber": "all"})]
        for sku in SKUS:
            calls.append(("create_item", {"sku": sku, "quantity": self.one(8, 20, 40)}))
        for sale in SALES:
            rules = {"sale_key": sale, "skus": self.some(SALE_SKUS, 2)}
            rules.update(self.rules(0.2), exclusive=self.one(None, False))
            if sale == "rated":
                rules.update(self.rates())
            if sale == "drop":
                rules["max_per_address"] = 1
            calls.append(("set_sale", rules))
        return [(f, {**arguments, "shop": self.shop_name}) for f, arguments in calls]

    # Parts of calls

    def sku(self, usual=SKUS):
        sku = self.one(*ODD_SKUS) if self.chance(0.06) else self.one(*usual)
        return self.maybe(0.1, f" {sku}\t", f"\ufeff{sku}", f"{sku}\u00a0") or sku

    def quantity(self):
        return self.one(1, 1, 1, 1, 2, 2, 3, 3, 5, 30)

    def ttl(self):
        return self.one(None, None, None, HOUR, 2 * HOUR, INSTANT)

    def reason(self):
        return self.maybe(0.4, "damaged", "it's \\ 100%")

    def fresh(self, keys, reuse):
        if not self.chance(reuse):
            keys.append(str(len(keys)))
            return keys[-1]
        return self.one(*keys[-12:])

    def new_order_key(self):
        return self.fresh(self.order_keys, 0)

    def key(self, probability=0.6):
        return self.fresh(self.keys, 0.2) if self.chance(probability) else None

    def line(self, sku, quantity):
        return {
            "sku": 17 if sku == "17" and self.chance(0.5) else sku,
            "quantity": self.one(int, int, float, str)(quantity),
        }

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

    def order(self):
        """A new order, now and then under a used key, or an earlier one again."""
        if self.placed and self.chance(0.12):
            again = self.one(*self.placed[-10:])
            return {**again, "lines": again["lines"][::-1], "ttl": self.ttl()}
        sale_key = self.maybe(0.55, *SALES * 8, "none")
        order = {
            "order_key": self.fresh(self.order_keys, 0.08),
            "lines": self.lines(sale_key),
            "buyer": self.maybe(0.93, *BUYERS),
            "ttl": self.ttl(),
            "sale_key": sale_key,
            "context": self.maybe(0.95 if sale_key else 0.3, self.context()),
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

    def rules(self, probability):
        choices = {
            "quantity": (2, 6, 15),
            "per_buyer": (1, 3, 5),
            "ttl": (HOUR, 3 * HOUR, INSTANT),
            "exclusive": (True, False),
            "required_tags": (["captcha"], ["captcha", "member"]),
            "min_account_age": (30 * DAY,),
            "min_spend": (100,),
            "max_per_address": (1, 2),
            "address_window": (DAY,),
        }
        return {rule: self.maybe(probability, *choices[rule]) for rule in choices}

    def rates(self):
        """Set once: what a change of rate does to the tries so far is left open."""
        pairs = [(SLOW_RATE, None), (None, SLOW_RATE), (SLOW_RATE, SLOW_RATE)]
        return dict(
            zip(("buyer_rate", "ip_rate"), self.one(*pairs, (FAST_RATE, SLOW_RATE)))
        )

    def counted_at(self):
        return self.maybe(0.5, *self.moments[-40:])

    # Levels

    def create_item(self):
        return {"sku": self.sku(ODD_SKUS[:-1]), "quantity": self.one(0, 6)}

    def level_change(self, quantity):
        sku = self.sku()
        item = self.shop.items.get(sku)
        version = item.version.low if item else 1
        return {
            "sku": sku,
            "quantity": quantity,
            "idempotency_key": self.key(),
            "expected_version": self.maybe(
                0.3, version, max(1, version - 1), version + 1
            ),
            "reason": self.reason(),
        }

    def decrement(self):
        return self.level_change(self.quantity())

    def decrement_cas(self):
        arguments = self.decrement()
        del arguments["expected_version"]
        return {**arguments, "max_attempts": self.maybe(0.5, 1, 3)}

    def increment(self):
        return self.level_change(self.maybe(0.04, MAX_LEVEL) or self.one(1, 4, 15))

    def set_available(self):
        return self.level_change(self.maybe(0.04, MAX_LEVEL) or self.one(0, 3, 12, 25))

    def set_on_hand(self):
        arguments = self.level_change(self.one(0, 1, 4, 15, 30))
        return {**arguments, "counted_at": self.counted_at()}

    def set_on_hand_batch(self):
        counts = [
            {
                "sku": self.sku(SKUS + ["new"]),
                "quantity": self.one(0, "9", 20.0, 35, -1, None),
            }
            for _ in range(self.one(1, 2, 4))
        ]
        create = self.maybe(0.5, True, False)
        return {
            "counts": counts,
            "counted_at": self.counted_at(),
            "create_missing": create,
        }

    def available(self):
        return {"sku": self.sku(SKUS + ["none"])}

    lock_item = repair = available

    def archive_item(self):
        archived = [sku for sku, item in self.shop.items.items() if item.archived]
        if archived and self.chance(0.8):
            return {"sku": self.one(*archived), "archived": False}
        return {"sku": self.sku(), "archived": self.one(None, True, False)}

    # Orders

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
        }

    def fail_payment(self):
        key = self.order_key(is_open, is_paying, has_payments)
        return {"order_key": key, "payment_ref": self.maybe(0.8, *REFS)}

    def confirm_payment(self):
        key = self.order_key(is_open, is_paying, in_review)
        return {"order_key": key, "payment_ref": self.one(*REFS)}

    def resolve_payment(self):
        key = self.order_key(has_refund)
        return {"order_key": key, "payment_ref": self.one(*REFS)}

    def cancel_order(self):
        key = self.order_key(is_open, is_paying)
        return {
            "order_key": key,
            "reason": self.reason(),
            "force": self.maybe(0.5, True),
        }

    def extend_order(self):
        return {"order_key": self.order_key(is_open), "ttl": self.ttl() or 5 * HOUR}

    def amend_order(self):
        key = self.order_key(is_pending, is_pending_in_sale, is_pending_in_sale)
        order = self.shop.orders.get(key)
        lines = self.lines(order and order.sale_key)
        if order and self.chance(0.4):
            kept = [self.line(sku, line.quantity) for sku, line in order.lines.items()]
            lines = kept + lines[: self.one(0, 1, 1)]
        return {"order_key": key, "lines": lines, "idempotency_key": self.key()}

    def paid_units(self, *wishes):
        key = self.order_key(*wishes)
        order = self.shop.orders.get(key)
        if self.chance(0.4):
            return {"order_key": key, "lines": None, "idempotency_key": self.key(0.4)}
        skus = list(order.lines) if order else SKUS
        lines = [
            self.line(self.sku(skus), self.one(1, 1, 2))
            for _ in range(self.one(1, 1, 2))
        ]
        return {"order_key": key, "lines": lines, "idempotency_key": self.key(1)}

    def ship(self):
        def is_short(order):
            return to_ship(order) and any(
                self.shop.items[s].shortfall for s in order.lines
            )

        return self.paid_units(to_ship, is_short, in_review)

    def cancel_lines(self):
        return self.paid_units(to_ship)

    def return_lines(self):
        return {**self.paid_units(has_shipped), "restock": self.chance(0.6)}

    def review_order(self):
        return {"order_key": self.order_key(in_review), "approve": self.chance(0.4)}

    # Sales

    def set_sale(self):
        rules = self.rules(0.12)
        rules["skus"] = self.maybe(
            0.2, [self.sku(SALE_SKUS + ["none"]), self.sku(SKUS)]
        )
        if self.chance(0.4):
            rule = self.one("starts_at", "ends_at")
            rules[rule] = self.moments[-1] + self.one(-DAY, -INSTANT, DAY, DAY)
        free = [r for r in RULES if rules.get(r) is None and not r.endswith("_rate")]
        unset = self.maybe(0.6, self.some(free, len(free)))
        return {"sale_key": self.one(*SALES * 5, "late"), **rules, "unset": unset}

    def sale_status(self):
        return {"sale_key": self.one(*SALES, "late")}

    end_sale = sale_status

    def unblock(self):
        buyer, network = self.one(*BUYERS[:3]), self.one(*NETWORKS)
        return self.one(
            {"buyer": buyer}, {"network": network}, dict(buyer=buyer, network=network)
        )

    def block(self):
        until = self.maybe(0.4, self.moments[0] + DAY)
        return {**self.unblock(), "until": until, "reason": self.reason()}

    # Rate limits, leases and events

    def rate_limit(self):
        key, burst = self.one(("ann", None), ("login", 2))
        return {"key": key, "rate": SLOW_RATE, "burst": burst}

    def acquire_lease(self):
        wait = self.maybe(0.3, timedelta(0), timedelta(milliseconds=1))
        return {
            "name": self.one("job", "Job"),
            "ttl": self.one(HOUR, INSTANT),
            "wait": wait,
        }

    def release_lease(self):
        name = self.one("job", "Job")
        lease = self.shop.leases.get(name)
        token = lease.token.low if lease else 2
        return {"name": name, "token": token - self.one(0, 0, 0, 1)}

    def renew_lease(self):
        return {**self.release_lease(), "ttl": self.one(HOUR, 2 * HOUR, INSTANT)}

    def subscribe(self):
        kinds = self.maybe(0.7, sorted(self.some(EVENT_KINDS, 4)))
        return {"subscriber": "some", "kinds": kinds}

    def unsubscribe(self):
        return {"subscriber": "some"}

    def take_events(self):
        return {
            "subscriber": self.one("all", "all", "some"),
            "max_events": self.maybe(0.3, 1, 5),
        }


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


def has_refund(order):
    return bool(refunds_due(order))


def in_review(order):
    return order.review == "open"


def to_ship(order):
    return order.status == "paid" and any(
        line.unshipped for line in order.lines.values()
    )


def has_shipped(order):
    return any(line.shipped for line in order.lines.values())
