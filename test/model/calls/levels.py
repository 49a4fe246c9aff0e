"""Arguments for the functions about locations, items and their levels."""

from reference.items import MAX_LEVEL
from reference.locations import meant, shown

from .parts import LOCATIONS, ODD_LOCATIONS, ODD_SKUS, SKUS, Parts


class LevelCalls(Parts):
    def set_location(self):
        location = self.one(*LOCATIONS * 2, *ODD_LOCATIONS[:-1])
        return {
            "location": self.padded(location),
            "priority": self.maybe(0.5, -1, 7, 100, 100),
            "sellable": self.maybe(0.6, False, *[location != "cage"] * 2, True),
        }

    def create_item(self):
        return {
            "sku": self.sku(ODD_SKUS[:-1]),
            "quantity": self.one(0, 6),
            "location": self.location(0.6),
        }

    def level_change(self, quantity):
        sku = self.sku()
        location = self.location_of(sku)
        level = shown(self.shop, sku, meant(self.shop, sku, location))
        version = level.version.low if level else 1
        return {
            "sku": sku,
            "quantity": quantity,
            "idempotency_key": self.key(),
            "expected_version": self.maybe(
                0.3, version, max(1, version - 1), version + 1
            ),
            "reason": self.reason(),
            "location": location,
        }

    def decrement(self):
        return {
            **self.level_change(self.quantity()),
            "occurred_at": self.recent_moment(),
            "force": self.maybe(0.4, True, True, False),
        }

    def decrement_cas(self):
        arguments = self.level_change(self.quantity())
        del arguments["expected_version"]
        return {**arguments, "max_attempts": self.maybe(0.5, 1, 3)}

    def increment(self):
        quantity = self.maybe(0.04, MAX_LEVEL) or self.one(1, 4, 15)
        return {**self.level_change(quantity), "occurred_at": self.recent_moment()}

    def set_available(self):
        return self.level_change(self.maybe(0.04, MAX_LEVEL) or self.one(0, 3, 12, 25))

    def set_on_hand(self):
        arguments = self.level_change(self.one(0, 1, 4, 15, 30))
        return {**arguments, "counted_at": self.recent_moment()}

    def set_on_hand_batch(self):
        counts = [
            {
                "sku": self.sku(SKUS + ["new"]),
                "quantity": self.one(0, "9", 20.0, 35, -1, None),
                "location": self.location(0.5),
            }
            for _ in range(self.one(1, 2, 4))
        ]
        create = self.maybe(0.5, True, False)
        return {
            "counts": counts,
            "counted_at": self.recent_moment(),
            "create_missing": create,
            "location": self.location(0.4),
            "reason": self.reason(),
        }

    def available(self):
        return {"sku": self.sku(SKUS + ["none"])}

    lock_item = repair = available

    def archive_item(self):
        archived = [sku for sku, item in self.shop.items.items() if item.archived]
        if archived and self.chance(0.8):
            return {"sku": self.one(*archived), "archived": False}
        return {**self.available(), "archived": self.one(None, True, False)}
