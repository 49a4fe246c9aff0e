"""Arguments for a level's rules, and for the listing page."""

from reference.items import MAX_LEVEL

from .parts import SKUS, Parts

CHOICES = {
    "safety_stock": (0, 1, 2, 2, 5) * 4 + (MAX_LEVEL,),
    "low_stock": (0, 2, 5, 12),
    "backorder_limit": (0, 1, 3, 8, 35) * 4 + (MAX_LEVEL,),
    "sell_incoming": (True, True, False),
}


class PolicyCalls(Parts):
    def policy(self, probability):
        return {rule: self.maybe(probability, *CHOICES[rule]) for rule in CHOICES}

    def set_policy(self):
        sku, rules = self.sku(), self.policy(0.35)
        kept = [rule for rule in rules if rules[rule] is None or self.chance(0.05)]
        return {
            "sku": sku,
            **rules,
            "location": self.location_of(sku),
            "unset": self.maybe(0.25, self.some(kept, len(kept))) if kept else None,
        }

    def availability(self):
        skus = [self.sku(SKUS) for _ in range(self.one(0, 1, 3, 6, 6))]
        locations = [self.place() for _ in range(self.one(1, 1, 2, 3))]
        return {
            "skus": self.maybe(0.7, skus),
            "locations": self.maybe(0.6, locations) if self.located else None,
        }
