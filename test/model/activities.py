"""What concurrent clients do. Each activity notes what it is told at once.

An activity that yields is interleaved with the client's others, so that orders
stay open for a while. The run may end at any call.
"""

from collections import Counter
from datetime import timedelta

from database import clock
from referee import Difference

SHOPS = ("north", "south")
OPENING_STOCK = {
    "plenty": 10**9,  # must never be insufficient
    "scarce": 20,  # runs out all the time
    "rare": 20,
    "counted": 20,  # recounted at random, so it has shortfalls
    "seat": 5,  # only ever lent
    "drop": 10**9,  # the same, under a sale's rules
    "ticket": 3,  # the same, with safety stock and backorders
    "early": 10,  # ordered faster than it comes, so its queue grows
}
POLICIES = {
    "scarce": {"low_stock": 5},
    "rare": {"low_stock": 0},
    "counted": {"low_stock": 8, "safety_stock": 3, "backorder_limit": 6},
    "ticket": {"low_stock": 1, "safety_stock": 1, "backorder_limit": 4},
    "early": {"safety_stock": 2, "backorder_limit": 10**9, "sell_incoming": True},
}
SALE = {"sale_key": "sale", "skus": ["drop"], "quantity": 6, "per_buyer": 3}
SUBSCRIBER = {"subscriber": "mail", "kinds": ["placed", "paid"]}
DAY = timedelta(days=1)
LEASE_TTL = timedelta(milliseconds=200)
CALLS_PER_SHARED_KEY = 60


def or_insufficient(skus):
    return "ok" if set(skus) == {"plenty"} else "ok insufficient"


def takes_backorders(sku):
    return "backorder_limit" in POLICIES.get(sku, {})


def as_lines(units):
    return [{"sku": sku, "quantity": quantity} for sku, quantity in units.items()]


def take_units(client, shop):
    sku = client.rng.choice(("plenty", "scarce", "rare"))
    key, quantity = client.new_key(), client.rng.randint(1, 4)
    request = dict(sku=sku, quantity=quantity, idempotency_key=key, shop=shop)
    allowed = or_insufficient([sku])
    if client.rng.random() < 0.15:
        allowed += " version_conflict"
        row = client.change("decrement_cas", allowed, max_attempts=1, **request)
    else:
        row = client.change("decrement", allowed, **request)
    if row["ok"]:
        client.journal.movements[shop, key, sku] = -quantity
        if client.rng.random() < 0.1:
            yield
            if not client.call("decrement", "ok", **request)["replayed"]:
                raise Difference(f"key {key} sent again", "a replay", "no replay")


def restock(client, shop):
    sku, key = client.rng.choice(("scarce", "rare")), client.new_key()
    request = dict(sku=sku, idempotency_key=key, shop=shop)
    client.change("increment", "ok", quantity=8, **request)
    client.journal.movements[shop, key, sku] = 8


def edit_by_version(client, shop):
    """Read, add one, write back: a lost update would show as another delta."""
    sku, key = client.rng.choice(("plenty", "scarce")), client.new_key()
    read = "SELECT available, version FROM stock.levels WHERE shop = %s AND sku = %s"
    (level,), _ = client.persist(lambda: client.database.query(read, [shop, sku]))
    request = dict(
        sku=sku, quantity=level["available"] + 1, idempotency_key=key, shop=shop
    )
    allowed = "ok version_conflict"
    if client.change(
        "set_available", allowed, expected_version=level["version"], **request
    )["ok"]:
        client.journal.movements[shop, key, sku] = 1


def edit_under_lock(client, shop):
    item = {"sku": client.rng.choice(("plenty", "rare")), "shop": shop}
    key = client.new_key()

    def transaction():
        client.database.query("BEGIN")
        (level,) = client.send("lock_item", item)
        change = {"quantity": level["available"] + 1, "idempotency_key": key}
        (row,) = client.send("set_available", {**item, **change})
        client.database.query("COMMIT")
        return row

    row, retried = client.operation(transaction)
    # A retry reads another level, so it conflicts with a first try that committed.
    if not row["ok"] and not (retried and row["outcome"] == "key_conflict"):
        raise Difference("set_available under lock_item", "ok", row)
    client.journal.movements[shop, key, item["sku"]] = 1


def recount(client, shop):
    quantity = client.rng.choice((0, 10, 40, 80))
    client.call("set_on_hand", "ok", sku="counted", quantity=quantity, shop=shop)


def administer(client, shop):
    client.call("set_sale", "ok", **SALE, shop=shop)
    client.operation(lambda: client.send("expire_orders", {}))


class Order:
    """An order that only one client acts on. Lines are as order_lines has them."""

    def __init__(self, client, shop):
        self.client = client
        self.shop = shop
        self.key = client.new_key()
        self.state = {"status": None, "lines": {}}

    def change(self, function, allowed, **arguments):
        names = {"order_key": self.key, "shop": self.shop}
        return self.client.change(function, allowed, **names, **arguments)

    def set_lines(self, units):
        blank = {"shipped": 0, "cancelled": 0, "returned": 0}
        self.state["lines"] = {
            sku: {"quantity": n, **blank} for sku, n in units.items()
        }

    def place(self, units, allowed, ttl=DAY, **terms):
        if ttl < DAY:  # it may expire before a retry
            allowed += " already_cancelled"
        if len(units) == 1:
            row = self.change(
                "place_order", allowed, ttl=ttl, **as_lines(units)[0], **terms
            )
        else:
            row = self.change(
                "place_cart", allowed, ttl=ttl, lines=as_lines(units), **terms
            )
        if row["status"] is not None:
            self.placed(units, "pending" if ttl == DAY else "cancelled")
        return row["ok"]

    def placed(self, units, status):
        """`status` is where it ends up if nothing more is done."""
        self.set_lines(units)
        self.state["status"] = status
        self.client.journal.orders[self.shop, self.key] = self.state

    def transition(self, function, allowed="ok", **arguments):
        row = self.change(function, allowed, **arguments)
        self.state["status"] = row["status"]
        return row["ok"]

    def amend(self, units):
        request = {"lines": as_lines(units), "idempotency_key": self.client.new_key()}
        if self.change("amend_order", or_insufficient(units), **request)["ok"]:
            self.set_lines(units)

    def move(self, function, column, units, on_hand_sign=0, **more):
        key = self.client.new_key()
        allowed = "ok"
        if function == "ship" and "counted" in units:
            allowed += " insufficient"
        if function == "ship" and any(map(takes_backorders, units)):
            allowed += " backordered"
        request = {"lines": as_lines(units), "idempotency_key": key, **more}
        if not self.change(function, allowed, **request)["ok"]:
            return False
        for sku, quantity in units.items():
            self.state["lines"][sku][column] += quantity
            if on_hand_sign:
                self.client.journal.movements[self.shop, key, sku] = (
                    on_hand_sign * quantity
                )
        return True

    def units(self):
        return {sku: line["quantity"] for sku, line in self.state["lines"].items()}

    def ship(self):
        return self.move("ship", "shipped", self.units(), -1)

    def cancel_lines(self):
        self.move("cancel_lines", "cancelled", self.units())

    def take_back(self, restock):
        self.move(
            "return_lines", "returned", self.units(), int(restock), restock=restock
        )


def cart(rng):
    skus = rng.sample(("plenty", "scarce", "rare", "counted"), rng.choice((1, 1, 2, 3)))
    return {sku: rng.randint(1, 3) for sku in skus}


def finish_paid(order, rng):
    yield
    if rng.random() < 0.25 or not order.ship():
        order.cancel_lines()
    elif rng.random() < 0.3:
        yield
        order.take_back(restock=rng.random() < 0.7)


def finish_pending(order, rng):
    yield
    if rng.random() < 0.25:
        order.amend(cart(rng))
    for ref in ("first", "second"):
        if rng.random() < 0.4:
            order.transition("begin_payment", payment_ref=ref)
            yield
            if rng.random() < 0.5:
                order.transition("fail_payment", payment_ref=ref)
    if rng.random() < 0.3:
        order.transition("cancel_order", force=True)
    else:
        order.transition("confirm_payment", payment_ref="second")
        yield from finish_paid(order, rng)


def purchase(client, shop):
    order, units = Order(client, shop), cart(client.rng)
    if order.place(units, or_insufficient(units)):
        yield from finish_pending(order, client.rng)


def pay_at_deadline(client, shop):
    """The payment races the worker."""
    order, units = Order(client, shop), cart(client.rng)
    ttl = timedelta(milliseconds=client.rng.randint(1, 20))
    if order.place(units, or_insufficient(units), ttl) and client.rng.random() < 0.8:
        yield
        if order.transition("confirm_payment", "ok late_payment", payment_ref="pay"):
            yield from finish_paid(order, client.rng)
        else:
            client.journal.refunds.add((shop, order.key, "pay"))


def purchase_in_batch(client, shop):
    orders = [(Order(client, shop), cart(client.rng)) for _ in range(4)]
    batch = [{"order_key": o.key, "lines": as_lines(u), "ttl": DAY} for o, u in orders]
    request = {"orders": batch, "shop": shop}
    rows, _ = client.operation(lambda: client.send("place_batch", request))
    for (order, units), row in zip(orders, rows, strict=True):
        if row["outcome"] not in or_insufficient(units).split():
            raise Difference(
                f"order {order.key} of a batch", or_insufficient(units), row
            )
        if row["ok"]:
            order.placed(units, "pending")
    for order, _ in orders:
        if order.state["status"]:
            yield from finish_pending(order, client.rng)


def capacity_of(sku):
    rules = Counter(POLICIES.get(sku))
    return OPENING_STOCK[sku] - rules["safety_stock"] + rules["backorder_limit"]


def borrow(client, shop):
    """Hold units of something with a fixed capacity, and give them all back."""
    rng, order = client.rng, Order(client, shop)
    units, buyer = rng.randint(1, 3), rng.choice(("ann", "bo", "cy"))
    sku = rng.choices(("seat", "ticket", "drop"), (2, 2, 3))[0]
    if sku != "drop":
        capacities = {sku: capacity_of(sku)}
        placed = order.place({sku: units}, "ok insufficient")
    else:
        capacities = {
            "the quota": SALE["quantity"],
            f"{buyer}'s cap": SALE["per_buyer"],
        }
        terms = {"sale_key": SALE["sale_key"], "buyer": buyer}
        placed = order.place({"drop": units}, "ok limit_reached sale_sold_out", **terms)
    if not placed:
        return
    since = clock()
    yield
    way_back = rng.choice(("cancel", "cancel", "cancel_lines", "return"))
    if way_back != "cancel":
        order.transition("confirm_payment", payment_ref="pay")
    if way_back == "return" and not order.ship():
        way_back = "cancel_lines"
    for what, capacity in capacities.items():
        client.journal.holds.append(((shop, what), capacity, units, since, clock()))
    if way_back == "cancel":
        order.transition("cancel_order")
    elif way_back == "cancel_lines":
        order.cancel_lines()
    else:
        order.take_back(restock=True)


def shared_call(client, function, allowed, **arguments):
    """Several clients send the same request; only one may be the first."""
    row = client.call(function, allowed, **arguments)
    if row["ok"] and not row["replayed"]:
        key = arguments.get("order_key") or arguments["idempotency_key"]
        client.journal.firsts[arguments["shop"], key, function] += 1
    return row


def shared_key(client):
    return f"shared-{client.tickets.taken.value // CALLS_PER_SHARED_KEY}"


def double_submit(client, shop):
    key = shared_key(client)
    shared_call(client, "decrement", "ok", sku="plenty", idempotency_key=key, shop=shop)
    client.journal.movements[shop, key, "plenty"] = -1


def contest_order(client, shop):
    """Everybody places the same order, then pays for it or cancels it."""
    order = Order(client, shop)
    order.key = shared_key(client)
    names = {"order_key": order.key, "shop": shop}
    shared_call(
        client, "place_order", "ok already_cancelled", sku="plenty", ttl=DAY, **names
    )
    order.placed({"plenty": 1}, "pending")
    if client.rng.random() < 0.4:
        if shared_call(client, "cancel_order", "ok already_paid", **names)["ok"]:
            client.journal.shared_ends.add((shop, order.key, "cancelled", None))
        return
    ref = client.rng.choice(("card", "cash"))
    allowed = "ok late_payment duplicate_payment"
    if shared_call(client, "confirm_payment", allowed, payment_ref=ref, **names)["ok"]:
        client.journal.shared_ends.add((shop, order.key, "paid", ref))
    else:
        client.journal.refunds.add((shop, order.key, ref))


def hold_lease(client, shop):
    lease = client.call(
        "acquire_lease", "ok held", name="job", ttl=LEASE_TTL, shop=shop
    )
    if lease["ok"]:
        since = clock()
        client.journal.grants.append((shop, lease["token"], lease["expires_at"]))
        yield
        until = min(clock(), lease["expires_at"])
        client.journal.holds.append(((shop, "the lease"), 1, 1, since, until))
        client.call(
            "release_lease",
            "ok not_holder",
            name="job",
            token=lease["token"],
            shop=shop,
        )


def event_names(shop, rows):
    return [(shop, row["order_key"], row["kind"]) for row in rows]


def consume_events(client, shop):
    commit = client.rng.random() < 0.8
    request = {"subscriber": SUBSCRIBER["subscriber"], "max_events": 50, "shop": shop}
    sent_commit = []

    def transaction():
        client.journal.events_in_doubt.update(sent_commit)
        client.database.query("BEGIN")
        taken = event_names(shop, client.send("take_events", request))
        sent_commit[:] = taken if commit else []
        client.database.query("COMMIT" if commit else "ROLLBACK")

    client.operation(transaction)
    client.journal.events.update(sent_commit)


# How often each activity is started, relative to the others.
ACTIVITIES = {
    take_units: 24,
    restock: 6,
    edit_by_version: 2,
    edit_under_lock: 1,
    recount: 2,
    administer: 0.3,
    purchase: 16,
    pay_at_deadline: 5,
    purchase_in_batch: 1.5,
    borrow: 16,
    double_submit: 5,
    contest_order: 6,
    hold_lease: 4,
    consume_events: 3,
}
