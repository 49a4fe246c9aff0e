"""Arguments for purchase orders and transfers."""

from .parts import DAY, SKUS, Parts


class InboundCalls(Parts):
    def announcement(self, sku):
        lines = [self.line(sku, self.one(1, 2, 3, 6))]
        return {
            "inbound_key": self.fresh(self.inbound_keys, 0.1),
            "lines": lines + self.one([], self.some_lines(SKUS)),
            "due_at": self.maybe(0.6, *(self.moments[0] + n * DAY for n in (-1, 1, 2))),
        }

    def expect_inbound(self):
        sku = self.sku()
        return {**self.announcement(sku), "location": self.location_of(sku)}

    def send_transfer(self):
        sku = self.sku()
        origin = self.place(self.stocked_at(sku))
        return {
            **self.announcement(sku),
            "from_location": origin,
            "to_location": self.place([n for n in self.shop.locations if n != origin]),
            "occurred_at": self.recent_moment(),
        }

    def inbound_key(self):
        """Mostly one that is still awaited."""
        known = self.shop.inbound
        awaited = [key for key in known if known[key].outstanding()]
        if not known or self.chance(0.05):
            return "none"
        return self.one(*(awaited if awaited and self.chance(0.6) else known))

    def receive_inbound(self):
        key = self.inbound_key()
        inbound = self.shop.inbound.get(key)
        return {
            "inbound_key": key,
            **self.all_or_lines(list(inbound.lines) if inbound else SKUS),
            "location": self.location(0.3),
            "occurred_at": self.recent_moment(),
        }

    def close_inbound(self):
        return {"inbound_key": self.inbound_key(), "reason": self.reason()}
