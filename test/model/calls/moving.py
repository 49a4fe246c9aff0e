"""Arguments for moving in and cleaning up."""

from database import clock
from reference.upkeep import is_finished

from .parts import BUYERS, DAY, HOUR, ODD_SKUS, REFS, SKUS, Parts


class MovingCalls(Parts):
    def imported_line(self, sku, status):
        quantity = self.quantity()
        return {
            **self.line(sku, quantity),
            "shipped": self.maybe(0.5 * (status == "paid"), 0, 1, quantity),
            "location": self.location_of(sku),
        }

    def past(self):
        return self.maybe(0.6, *self.moments[-40:], *[clock() - 2 * HOUR] * 10)

    def imported(self, key, skus, status=None):
        status = status or self.one("pending", "paying", "paid", "paid", "cancelled")
        row = {
            "order_key": key,
            "status": status,
            "lines": [self.imported_line(sku, status) for sku in skus],
            "buyer": self.maybe(0.8, *BUYERS),
        }
        times = {"created_at": self.past()}
        if status in ("pending", "paying"):
            times["expires_at"] = self.maybe(0.5, clock(), clock() + HOUR)
        else:
            times["paid_at"] = self.past()
        if status in ("paying", "paid"):
            row["payment_ref"] = self.maybe(0.7, *REFS)
        return row | {name: at and at.isoformat() for name, at in times.items()}

    def flaw(self):
        line = {"sku": "A", "quantity": 1}
        return self.one(
            {"status": self.one(None, "sent")},
            {"lines": self.one([], [{**line, "shipped": 2}])},
            {"status": "paying", "lines": [{**line, "shipped": 1}]},
            {"status": "pending", "payment_ref": "p1"},
            {"status": "pending", "paid_at": clock().isoformat()},
            {self.one("created_at", "paid_at"): (clock() + DAY).isoformat()},
        )

    def import_row(self):
        if self.placed and self.chance(0.1):
            placed = self.one(*self.placed[-10:])
            same = {name: placed[name] for name in ("order_key", "lines", "buyer")}
            return {**same, "status": "pending"}
        skus = [self.sku() for _ in range(self.one(1, 1, 2, 3))]
        row = self.imported(self.fresh(self.order_keys, 0.1), skus)
        return row | (self.flaw() if self.chance(0.12) else {})

    def import_orders(self):
        return {"orders": [self.import_row() for _ in range(self.one(1, 2, 4))]}

    def rename_item(self):
        """An item that has lost its usual SKU soon gets it back."""
        lost = [sku for sku in SKUS if sku not in self.shop.items]
        odd = [sku for sku in self.shop.items if sku not in SKUS]
        if lost and odd:
            return {"sku": self.one(*odd), "new_sku": self.one(*lost)}
        names = ODD_SKUS[:-1]
        return {"sku": self.sku(names), "new_sku": self.sku(names + ["NEW", "b"])}

    def forget_buyer(self):
        orders = self.shop.orders.values()
        done = [o.buyer for o in orders if o.buyer and is_finished(self.shop, o)]
        return {"buyer": self.one(*BUYERS, "timed", "story", *done[-5:])}
