"""Items, the locations of a shop, and an item's level at one of them."""

from dataclasses import dataclass, field

from .expected import Between, exactly, total

DEFAULT = "default"
MAX_LEVEL = 10**15
FIGURES = ("available", "reserved", "allocated", "withheld", "shortfall", "on_hand")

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
class Level:
    """Three numbers; the other figures follow from them and the location."""

    location: Location
    on_hand: int = 0
    reserved: int = 0
    allocated: int = 0
    version: Between = field(default_factory=lambda: exactly(0))
    has_moved: bool = False
    counted_at: Between = None  # a count from before this is stale
    ledger: list = field(default_factory=list)
    carried: dict = None  # the movement that stands for the pruned ones

    @property
    def free(self):
        return max(0, self.on_hand - self.reserved - self.allocated)

    @property
    def withheld(self):
        return 0 if self.location.sellable else self.free

    @property
    def available(self):
        return self.free - self.withheld

    @property
    def shortfall(self):
        return max(0, self.reserved + self.allocated - self.on_hand)


@dataclass
class Item:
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
