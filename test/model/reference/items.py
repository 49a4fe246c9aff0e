"""Items, the locations of a shop, and an item's level at one of them."""

from dataclasses import dataclass, field

from .expected import Between, exactly, total

DEFAULT = "default"
MAX_LEVEL = 10**15
FIGURES = "available reserved allocated withheld shortfall on_hand backordered".split()

# Each delta of a movement, and the attribute of a Level that they add up to.
DELTAS = {
    "available_delta": "free",
    "reserved_delta": "reserved",
    "allocated_delta": "allocated",
    "on_hand_delta": "on_hand",
    "shortfall_delta": "shortfall",
}


@dataclass
class Location:
    priority: int = 100
    sellable: bool = True


@dataclass
class Policy:
    """A level's rules, as they are when unset."""

    safety_stock: int = 0
    low_stock: int = None
    backorder_limit: int = 0
    sell_incoming: bool = False


@dataclass
class Backorder:
    order_key: str
    quantity: int
    since: Between


@dataclass
class Level:
    """Four numbers and a queue; the other figures follow from them and the rules."""

    location: Location
    policy: Policy = field(default_factory=Policy)
    on_hand: int = 0
    reserved: int = 0
    allocated: int = 0
    buffer: int = 0  # the free units that serve as safety stock
    queue: list = field(default_factory=list)  # of Backorder, the oldest first
    reported: str = None  # ok, low or out, as the alerts have it
    version: Between = field(default_factory=lambda: exactly(0))
    is_used: bool = False  # it has had a movement or a rule
    counted_at: Between = None  # a count from before this is stale
    entered_at: Between = None  # when that count was entered
    deficit: int = 0  # how far below zero it came out
    ledger: list = field(default_factory=list)
    carried: dict = None  # the movement that stands for the pruned ones

    @property
    def free(self):
        return max(0, self.on_hand - self.reserved - self.allocated)

    @property
    def shortfall(self):
        return max(0, self.reserved + self.allocated - self.on_hand)

    @property
    def debt(self):
        """What units that come in have to make up for first."""
        return self.shortfall + self.policy.safety_stock - self.buffer

    @property
    def backordered(self):
        return sum(backorder.quantity for backorder in self.queue)

    @property
    def earmarked(self):
        """The units that are here for backorders, and wait for the fill."""
        return min(self.free - self.buffer, self.backordered)

    @property
    def removable(self):
        """What a decrement or a transfer may take."""
        return self.free - self.earmarked

    @property
    def surplus(self):
        return self.removable - self.buffer

    @property
    def available(self):
        return self.surplus if self.location.sellable else 0

    @property
    def withheld(self):
        return self.free - self.available

    def note_count(self, counted_at, entered_at, deficit=0):
        self.counted_at, self.entered_at, self.deficit = counted_at, entered_at, deficit

    def top_up_buffer(self, units):
        self.buffer = min(self.buffer + units, self.policy.safety_stock)

    def adjust_buffer(self, before, spare_earmarked):
        """Units that come go to the buffer first. Those that go leave it last."""
        if self.free > before.free:
            self.top_up_buffer(self.free - before.free)
        else:
            spared = before.earmarked if spare_earmarked else 0
            self.buffer = max(0, min(self.buffer, self.free - spared))


@dataclass
class Item:
    number: int  # it stays when the SKU changes
    archived: bool = False
    levels: dict = field(default_factory=dict)  # by the location's name

    def total(self, figure):
        return sum(getattr(level, figure) for level in self.levels.values())

    @property
    def available(self):
        return self.total("available")

    @property
    def version(self):
        return total([level.version for level in self.levels.values()])
