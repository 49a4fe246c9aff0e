"""Every answer that a run has to reach before it may pass."""

WHERE = "unknown_location location_required"
KEYED = f"ok replayed key_conflict unknown_sku {WHERE}"
CLOSED = "unknown_order already_paid already_cancelled"
PAID_UNITS = "ok replayed key_conflict unknown_order not_paid exceeds_order"
NEW_UNITS = (
    "ok replayed key_conflict unknown_sku archived sale_only not_started ended"
    " limit_reached sale_sold_out insufficient"
)
PLACING = (
    f"{NEW_UNITS} already_cancelled blocked unknown_sale not_in_sale rate_limited"
    " not_eligible accepted_for_review unknown_location from_elsewhere from_several"
    " with_backorder"
)

# decrement_cas answers version_conflict only to concurrent callers.
OUTCOMES = {
    "set_location": "ok replayed",
    "create_item": "ok exists unknown_location",
    "decrement": f"{KEYED} insufficient version_conflict archived counted",
    "decrement_cas": f"{KEYED} insufficient archived",
    "increment": f"{KEYED} version_conflict counted",
    "set_available": f"{KEYED} version_conflict in_shortfall not_sellable backordered",
    "set_on_hand": f"{KEYED} version_conflict stale_count",
    "set_on_hand_batch": f"ok unknown_sku {WHERE} stale_count invalid duplicate_sku",
    "lock_item": "ok unknown_sku",
    "archive_item": "ok replayed unknown_sku",
    "repair": "replayed unknown_sku",
    "available": "called",
    "availability": "unknown_sku archived sale_only in_stock backorder out_of_stock",
    "set_policy": f"ok replayed unknown_sku {WHERE}",
    "expect_inbound": KEYED,
    "send_transfer": (
        "ok replayed key_conflict unknown_sku unknown_location insufficient counted"
    ),
    "receive_inbound": (
        "ok replayed key_conflict unknown_inbound unknown_location exceeds_inbound"
        " inbound_closed counted"
    ),
    "close_inbound": "ok replayed unknown_inbound",
    "place_order": PLACING,
    "place_cart": PLACING,
    "place_batch": PLACING,
    "begin_payment": f"ok replayed {CLOSED} expired stale_payment",
    "fail_payment": f"ok replayed {CLOSED} stale_payment",
    "confirm_payment": (
        "ok replayed unknown_order late_payment duplicate_payment outdated_payment"
    ),
    "defer_payment": f"ok replayed {CLOSED} expired",
    "cancel_order": "ok replayed unknown_order payment_in_progress already_paid",
    "extend_order": f"ok {CLOSED} expired payment_in_progress",
    "amend_order": f"{NEW_UNITS} {CLOSED} expired payment_in_progress exceeds_order",
    "move_order": (
        "ok replayed unknown_order unknown_location already_cancelled exceeds_order"
        " insufficient"
    ),
    "ship": f"{PAID_UNITS} unknown_location in_review insufficient backordered counted",
    "cancel_lines": PAID_UNITS,
    "return_lines": f"{PAID_UNITS} unknown_location counted",
    "resolve_payment": "ok replayed unknown_order nothing_due",
    "review_order": "ok replayed unknown_order not_in_review",
    "set_sale": "ok unknown_sku",
    "end_sale": "ok replayed unknown_sale",
    "sale_status": "unknown upcoming live sold_out ended",
    "block": "ok replayed",
    "unblock": "ok replayed",
    "rate_limit": "allowed refused",
    "acquire_lease": "ok held",
    "renew_lease": "ok not_holder",
    "release_lease": "ok not_holder",
    "subscribe": "ok replayed",
    "unsubscribe": "ok replayed",
    "take_events": (
        "placed amended paying payment_failed paid cancelled late_payment"
        " duplicate_payment shipped lines_cancelled returned in_review shortfall"
        " backorder_filled low_stock out_of_stock back_in_stock outdated_payment"
    ),
    "import_orders": f"{KEYED} invalid from_elsewhere from_several with_backorder",
    "rename_item": "ok replayed unknown_sku exists",
    "forget_buyer": "ok replayed open_orders",
    "drop_shop": "called",
    "expire_orders": "called",
    "settle": "called",
    "prune": "called",
    "audit": "called",
    "health": "shortfalls stuck_payments overdue_inbound overdrawn_allowance",
    "reset_stats": "called",
    "grant_access": "called",
    "revoke_access": "called",
}
EVENT_KINDS = OUTCOMES["take_events"].split()
NOT_ROUTED = (
    "lock_item",
    "take_events",
    "reset_stats",
    "grant_access",
    "revoke_access",
)


def word_of(row):
    if row.get("replayed") and row["ok"]:
        return "replayed"
    if row.get("ok") and "counted" in (row.get("detail") or ()):
        return "counted"
    if row.get("ok") and "in_review" in (row.get("detail") or ()):
        return "accepted_for_review"
    if row.get("ok") and "sources" in (row.get("detail") or ()):
        sources = row["detail"]["sources"]
        if any(source["backordered"] for source in sources):
            return "with_backorder"
        places = {source["location"] for source in sources}
        return "from_several" if len(places) > 1 else "from_elsewhere"
    if "hint" in row:
        return None if row["ok"] else row["name"]
    if "allowed" in row:
        return "allowed" if row["allowed"] else "refused"
    return row.get("outcome") or row.get("phase") or row.get("kind") or row.get("state")


class Coverage:
    """Which answers of these functions the database has not given yet."""

    def __init__(self, functions):
        self.missing = {(f, word) for f in functions for word in OUTCOMES[f].split()}
        self.required = len(self.missing)
        self.calls = 0

    def note(self, function, rows):
        self.calls += 1
        self.missing -= {(function, word) for word in ("called", *map(word_of, rows))}
