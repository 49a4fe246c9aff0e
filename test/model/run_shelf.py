"""Timed messages that are true to the shelves give their levels, in any order.

Each round makes up what happened to an item at two locations, and reports it in
a wrong order, in part twice. A message that is refused for now is sent again at
the end. With --clients, that many connections send at once.
"""

import random
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from queue import SimpleQueue

import rounds
from database import Database, clock, spell

SKU = "A"
PLACES = ("default", "store")
RECEIPTS = ("increment", "receive_inbound", "return_lines")
ISSUES = ("decrement", "ship", "send_transfer")
COUNTS = ("set_on_hand", "set_on_hand_batch")
TOO_EARLY = {
    **dict.fromkeys(ISSUES, "insufficient"),
    "receive_inbound": "unknown_inbound",
    "return_lines": "exceeds_order",
}


def lines(quantity, **fields):
    return [{"sku": SKU, "quantity": quantity, **fields}]


def require(condition, complaint):
    if not condition:
        raise AssertionError(complaint)


@dataclass(eq=False)
class Message:
    function: str
    arguments: dict
    key: str
    at: datetime
    place: str
    units: int  # what a count found, or else the change of the shelf
    follows: "Message | None" = None  # the shipment or transfer whose units these are

    @property
    def is_count(self):
        return self.function in COUNTS


def level_from(messages, place):
    """The latest count and what happened after it. Below zero, it is a deficit."""
    here = [m for m in messages if m.place == place]
    last = max((m for m in here if m.is_count), key=lambda m: m.at, default=None)
    if last is None:
        return sum(m.units for m in here)
    return last.units + sum(m.units for m in here if m.at > last.at)


@dataclass
class Story:
    """What really happened. The shelves start empty and never go below zero."""

    rng: random.Random
    now: datetime = field(default_factory=lambda: clock() - timedelta(days=1))
    shelf: Counter = field(default_factory=Counter)
    messages: list = field(default_factory=list)
    preparations: list = field(default_factory=list)
    away: list = field(default_factory=list)  # shipments and transfers that may come in

    def tell(self):
        steps = [self.deliver, self.deliver, self.sell, self.ship, self.count]
        if self.rng.random() < 0.7:
            steps += [self.transfer, self.come_back, self.come_back, self.turn_over]
        places = self.rng.choice([PLACES, PLACES[:1]])
        for number in range(self.rng.randint(5, 16)):
            self.rng.choice(steps)(f"m{number}", self.rng.choice(places))
        return self

    def note(self, function, key, place, units, follows=None, **arguments):
        self.now += timedelta(microseconds=self.rng.choice([1, 10**6, 10**9]))
        self.shelf[place] += units
        arguments["occurred_at"] = self.now
        message = Message(function, arguments, key, self.now, place, units, follows)
        self.messages.append(message)
        return message

    def some_of(self, place):
        """Often all, since deficits come from shelves that run empty."""
        held = self.shelf[place]
        return self.rng.choice([held, self.rng.randint(min(held, 1), held)])

    def deliver(self, key, place):
        units = self.rng.randint(1, 9)
        note = partial(self.note, idempotency_key=key, location=place)
        if self.rng.random() < 0.5:
            note("increment", key, place, units, sku=SKU, quantity=units)
            return
        ordered = {"inbound_key": key, "lines": lines(units), "location": place}
        self.preparations.append(("expect_inbound", ordered))
        note("receive_inbound", key, place, units, inbound_key=key)

    def sell(self, key, place):
        if units := self.some_of(place):
            sale = {"sku": SKU, "quantity": units, "force": self.rng.random() < 0.7}
            sale.update(idempotency_key=key, location=place)
            self.note("decrement", key, place, -units, **sale)

    def ship(self, key, place):
        """Orders are imported, as that needs no stock that the story does not have."""
        if units := self.some_of(place):
            order = {"order_key": key, "status": "paid"}
            order["lines"] = lines(units, location=place)
            self.preparations.append(("import_orders", {"orders": [order]}))
            parcel = {"order_key": key, "idempotency_key": key}
            self.away.append(self.note("ship", key, place, -units, **parcel))

    def transfer(self, key, place):
        if units := self.some_of(place):
            (other,) = set(PLACES) - {place}
            van = {"inbound_key": key, "lines": lines(units)}
            van.update(from_location=place, to_location=other)
            self.away.append(self.note("send_transfer", key, place, -units, **van))

    def come_back(self, key, place):
        if not self.away:
            return
        left = self.away.pop(self.rng.randrange(len(self.away)))
        units = self.rng.randint(1, -left.units)
        named = {"lines": lines(units), "idempotency_key": key}
        if left.function == "ship":
            named.update(order_key=left.key, restock=True, location=place)
            self.note("return_lines", key, place, units, left, **named)
        else:
            place = left.arguments["to_location"]
            named.update(inbound_key=left.key)
            self.note("receive_inbound", key, place, units, left, **named)

    def count(self, key, place):
        """It may find a loss. If not, it may share the last movement's instant."""
        if self.rng.random() < 0.3:
            self.now += timedelta(seconds=1)
            self.shelf[place] = self.rng.randint(0, self.shelf[place])
        else:
            self.now += timedelta(seconds=self.rng.randrange(2))
        found = self.shelf[place]
        function = self.rng.choice(COUNTS)
        arguments = {"counted_at": self.now, "location": place}
        if function == "set_on_hand":
            arguments.update(sku=SKU, quantity=found, idempotency_key=key)
        else:
            arguments.update(counts=lines(found))
        self.messages.append(Message(function, arguments, key, self.now, place, found))

    def turn_over(self, key, place):
        """After a count, more leaves than it found, since units come back between."""
        steps = [self.deliver, self.deliver, self.sell, self.count, self.ship]
        for number, step in enumerate([*steps, self.come_back, self.sell, self.sell]):
            step(f"{key}.{number}", place)

    def as_they_come(self):
        """Shuffled, and half of the time then sorted so as to make a deficit."""
        mail = self.messages + [m for m in self.messages if self.rng.random() < 0.15]
        self.rng.shuffle(mail)
        counts = [m for m in mail if m.is_count]
        if not counts or self.rng.random() < 0.5:
            return mail

        def early(count):
            """What makes the level look higher than it was, and what then uses it."""
            before = [m for m in mail if m.at <= count.at and m.function in RECEIPTS]
            after = [m for m in mail if m.at > count.at and m.function in ISSUES]
            return before + after

        def depth(count):
            return level_from([*early(count), count], count.place)

        count = min(counts, key=depth)
        first = [*early(count), count]
        later = [m for m in mail if m not in first]
        return first + sorted(later, key=lambda m: (m.is_count, m.follows is None))


class Coverage:
    def __init__(self):
        self.missing = {
            *((f, "counted") for f in RECEIPTS + ISSUES),
            *((f, "paid a deficit") for f in RECEIPTS),
            *((f, "stale_count") for f in COUNTS),
            *TOO_EARLY.items(),
        }
        self.required = len(self.missing)
        self.calls = 0


class Round:
    def __init__(self, connections, options, database, rng, name, coverage):
        self.connections = connections
        self.clients = options.clients
        self.database = database
        self.rng = rng
        self.shop = name
        self.coverage = coverage
        self.log = deque(maxlen=200)
        self.story = Story(rng).tell()
        self.applied = {}  # each message's answer

    def call(self, database, function, arguments):
        arguments = {**arguments, "shop": self.shop}
        (answer,) = database.call(function, arguments)
        self.log.append(f"{spell(function, arguments)}: {answer['outcome']}")
        self.coverage.calls += 1
        return answer

    def must(self, function, **arguments):
        require(self.call(self.database, function, arguments)["ok"], "it was refused")

    def play(self):
        self.must("set_location", location=PLACES[1])
        self.must("create_item", sku=SKU)
        if self.rng.random() < 0.5:  # which splits the item into buckets
            self.must("set_sale", sale_key="s", skus=[SKU], exclusive=False)
        if self.rng.random() < 0.2:
            self.must("set_policy", sku=SKU, safety_stock=2, location=PLACES[0])
        for function, arguments in self.story.preparations:
            self.must(function, **arguments)

        waiting = self.deliver(self.story.as_they_come())
        self.note_deficits()
        if waiting:
            self.untie(waiting)
        self.require_shelves()
        return True

    def deliver(self, mail):
        """Returns the messages that stay refused."""
        while mail:
            known = len(self.applied)
            if self.clients == 1:
                refused = [m for m in mail if not self.send_and_check(m)]
            else:
                with ThreadPoolExecutor(self.clients) as threads:
                    undone = [self.rng.random() < 0.15 for _ in mail]
                    done = list(threads.map(self.send_among_others, mail, undone))
                refused = [m for m, settled in zip(mail, done) if not settled]
                self.require_levels()
            mail = [m for m in refused if m not in self.applied]
            if len(self.applied) == known:
                break
        return mail

    def send_and_check(self, message):
        settled = self.send(self.database, message)
        self.require_levels()
        return settled

    def send_among_others(self, message, first_undone):
        """The commit is a round trip of its own, so that others meet the locks."""
        database = self.connections.get()
        try:
            if first_undone:
                with database.connection.transaction(force_rollback=True):
                    self.call(database, message.function, message.arguments)
            with database.connection.transaction():
                return self.send(database, message)
        finally:
            self.connections.put(database)

    def send(self, database, message):
        """Returns whether the sender is done with the message."""
        answer = self.call(database, message.function, message.arguments)
        outcome = answer["outcome"]
        self.coverage.missing.discard((message.function, outcome))
        if answer["ok"] and not answer.get("replayed"):
            require(message.is_count or message not in self.applied, "applied twice")
            self.applied[message] = answer
        if answer["ok"] or (message.is_count and outcome == "stale_count"):
            return True
        require(outcome == TOO_EARLY.get(message.function), f"{message}: {outcome}")
        return False

    def levels(self):
        rows = self.database.view("location_levels", [self.shop])
        return {row["location"]: row for row in rows}

    def require_levels(self):
        """On the way, a level is what the messages so far add up to."""
        found = {place: row["on_hand"] for place, row in self.levels().items()}
        for place in PLACES:
            due = max(0, level_from(self.applied, place))
            require(found.get(place, 0) == due, f"{place} should have {due}: {found}")

    def untie(self, waiting):
        """Units left and came back, and the message that they left again came first.

        Now the first issue lacks the units that only its own receipt can bring.
        No order of the rest helps, but the next count does.
        """
        require(any(m.follows in waiting for m in waiting), f"left over: {waiting}")
        levels = self.levels()
        for message in waiting:
            if message.function in ISSUES:
                level = levels.get(message.place, Counter())
                free = level["available"] + level["withheld"]
                gone = message.function == "ship" or message.arguments.get("force")
                limit = level["on_hand"] if gone else free
                require(-message.units > limit, f"refused without cause: {message}")
            else:
                require(message.follows in waiting, f"refused without cause: {message}")
        self.story.messages = []
        for place in PLACES:
            self.story.count(f"recount {place}", place)
        require(not self.deliver(self.story.messages + waiting), "still refused")

    def note_deficits(self):
        """A receipt with a correction was either counted, or paid a deficit."""
        corrected = {
            row["idempotency_key"] or row["inbound_key"]
            for row in self.database.view("movements", [self.shop])
            if row["kind"] == "correction"
        }
        for message, answer in self.applied.items():
            if (answer["detail"] or {}).get("counted"):
                require(message.key in corrected, f"no correction: {message}")
                self.coverage.missing.discard((message.function, "counted"))
            elif message.key in corrected:
                require(message.function in RECEIPTS, f"a correction: {message}")
                self.coverage.missing.discard((message.function, "paid a deficit"))

    def require_shelves(self):
        levels = self.levels()
        for place in PLACES:
            level = levels.get(place, Counter())
            shelf = self.story.shelf[place]
            free = level["available"] + level["withheld"]
            figures = (level["on_hand"], free, level["allocated"], level["shortfall"])
            require(figures == (shelf, shelf, 0, 0), f"the shelf has {shelf}: {level}")


def main():
    parser = rounds.option_parser(__doc__)
    rounds.add_round_options(parser)
    parser.add_argument("--clients", type=int, default=1)
    options = parser.parse_args()
    connections = SimpleQueue()
    for _ in range(options.clients):
        connections.put(Database(options.dsn))
    rounds.play(options, partial(Round, connections), Coverage())

    database = connections.get()
    require(not (found := database.call("audit", {})), f"the audit has {found}")
    require(not (found := database.query("TABLE stock.deficit")), f"unpaid: {found}")


if __name__ == "__main__":
    main()
