"""What the model expects, where that is not one plain value.

The interface leaves some things open: the instant within a call at which the
clock is read, by how much a version rises, which events are taken first. The
model answers those with a Pattern, which accepts whatever is allowed and
remembers what it saw. From then on it accepts only that.
"""


class Undecidable(Exception):
    """A deadline fell during a call, so more than one answer is right."""


class Pattern:
    """Stands for a set of values."""

    def accepts(self, actual):
        raise NotImplementedError


class Anything(Pattern):
    """Left open by the interface."""

    def accepts(self, actual):
        return True

    def __repr__(self):
        return "anything"


ANYTHING = Anything()


class Between(Pattern):
    """One value, known only to lie in [low, high] until it has been seen."""

    def __init__(self, low, high):
        self.low = low
        self.high = high

    def accepts(self, actual):
        if actual is None or not self.low <= actual <= self.high:
            return False
        self.low = self.high = actual
        return True

    def __add__(self, amount):
        return Between(self.low + amount, self.high + amount)

    def __le__(self, other):
        if self.high <= other.low:
            return True
        if self.low > other.high:
            return False
        raise Undecidable(f"{self} against {other}")

    def __gt__(self, other):
        return not self <= other

    def __repr__(self):
        if self.low == self.high:
            return str(self.low)
        return f"[{self.low} .. {self.high}]"


def exactly(value):
    return Between(value, value)


def above(previous):
    """A bigint greater than one that may not have been seen yet."""
    return Between(previous.low + 1, 2**63 - 1)


def total(parts):
    """The sum of values that may not have been seen yet."""
    if len(parts) == 1:
        return parts[0]
    return Between(sum(part.low for part in parts), sum(part.high for part in parts))


class OneOf(Pattern):
    """Any of these values."""

    def __init__(self, values):
        self.values = list(values)

    def accepts(self, actual):
        return actual in self.values

    def __repr__(self):
        return f"one of {self.values}"


class Having(Pattern):
    """A JSON object with these fields, and perhaps more."""

    def __init__(self, **fields):
        self.fields = fields

    def accepts(self, actual):
        return isinstance(actual, dict) and matches(self.fields, actual)

    def __repr__(self):
        return f"having {self.fields}"


class Only(Having):
    """A JSON object with these fields and no others. One that is None is absent."""

    def __init__(self, **fields):
        self.fields = {k: value for k, value in fields.items() if value is not None}

    def accepts(self, actual):
        if not self.fields:
            return actual is None
        return super().accepts(actual) and len(actual) == len(self.fields)

    def __repr__(self):
        return f"only {self.fields}"


class OfBuyer(Having):
    """The detail of an order's event."""

    def __init__(self, buyer, **fields):
        super().__init__(**fields)
        self.buyer = buyer

    def accepts(self, actual):
        return super().accepts(actual) and actual.get("buyer") == self.buyer

    def __repr__(self):
        return f"of {self.buyer}, having {self.fields}"


class AnyOrder(Pattern):
    """These rows, in any order."""

    def __init__(self, rows):
        self.rows = rows

    def accepts(self, actual):
        rows = list(self.rows)
        return len(actual) == len(rows) and strike_out(rows, actual)

    def __repr__(self):
        return f"in any order {self.rows}"


class DrawnFrom(Pattern):
    """Any `count` rows of a pool, which loses the rows that were seen."""

    def __init__(self, pool, count):
        self.pool = pool
        self.count = count

    def accepts(self, actual):
        return len(actual) == self.count and strike_out(self.pool, actual)

    def __repr__(self):
        return f"{self.count} of {self.pool}"


def strike_out(pool, rows):
    """Remove a match for each row from the pool; False if one has none."""
    for row in rows:
        found = next((i for i, one in enumerate(pool) if matches(one, row)), None)
        if found is None:
            return False
        del pool[found]
    return True


def matches(expected, actual):
    """Compare deeply. A row may have columns that the model does not name."""
    if isinstance(expected, Pattern):
        return expected.accepts(actual)
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            name in actual and matches(value, actual[name])
            for name, value in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(expected) == len(actual)
            and all(map(matches, expected, actual))
        )
    return expected == actual
