"""The names and values that calls are made of."""

from datetime import timedelta

from database import clock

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

LOCATIONS = ["default", "east", "North", "cage"]
ODD_LOCATIONS = ["pop-up", "East", "nowhere"]


class Parts:
    """Draws values for one shop.

    One that is not `located` never names a location, and one that is not `ruled`
    never sets a policy.
    """

    def __init__(self, rng, model, shop_name):
        self.rng = rng
        self.model = model
        self.shop_name = shop_name
        self.located = self.chance(0.7)
        self.ruled = self.chance(0.7)
        self.moments = [clock()]
        self.order_keys = ["0"]
        self.keys = ["0"]  # the same in each namespace, to show that they never meet
        self.inbound_keys = ["0"]
        self.placed = []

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

    def padded(self, name):
        return self.maybe(0.1, f" {name}\t", f"\ufeff{name}", f"{name}\u00a0") or name

    def sku(self, usual=SKUS):
        return self.padded(self.one(*(ODD_SKUS if self.chance(0.06) else usual)))

    def place(self, usual=LOCATIONS):
        """A location's name, more often than not a usual one."""
        if self.chance(0.05):
            return self.one(*ODD_LOCATIONS)
        return self.padded(
            self.one(*(usual if usual and self.chance(0.85) else LOCATIONS))
        )

    def location(self, probability, usual=LOCATIONS):
        if self.located and self.chance(probability):
            return self.place(usual)
        return None

    def stocked_at(self, sku):
        return list(self.shop.items[sku].levels) if sku in self.shop.items else []

    def location_of(self, sku):
        """For a call about one level, which mostly says where if it has to."""
        stocked = self.stocked_at(sku)
        return self.location(0.85 if len(stocked) > 1 else 0.3, stocked)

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

    def some_lines(self, skus):
        return [
            self.line(self.sku(skus), self.one(1, 1, 2))
            for _ in range(self.one(1, 1, 2))
        ]

    def all_or_lines(self, skus):
        """The lines of a call that needs a key if it has any."""
        if self.chance(0.4):
            return {"lines": None, "idempotency_key": self.key(0.4)}
        return {"lines": self.some_lines(skus), "idempotency_key": self.key(1)}

    def recent_moment(self):
        return self.maybe(0.5, *self.moments[-40:])
