-- Payments.

CREATE FUNCTION stock.begin_payment(
    order_key text, payment_ref text DEFAULT NULL, pay_within interval DEFAULT NULL, shop text DEFAULT 'default',
    retry boolean DEFAULT false)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c SUPPORT stock.omit_defaults AS 'MODULE_PATHNAME', 'stock_begin_payment';
COMMENT ON FUNCTION stock.begin_payment IS 'mark an order as being paid, which stops its expiry';

CREATE FUNCTION stock.fail_payment(
    order_key text, payment_ref text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_fail_payment';
COMMENT ON FUNCTION stock.fail_payment IS 'record a failed payment and make the order pending again';

CREATE FUNCTION stock.confirm_payment(
    order_key text, payment_ref text, shop text DEFAULT 'default', revive boolean DEFAULT false)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c SUPPORT stock.omit_defaults AS 'MODULE_PATHNAME', 'stock_confirm_payment';
COMMENT ON FUNCTION stock.confirm_payment IS 'mark an order as paid';

CREATE FUNCTION stock.defer_payment(
    order_key text, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_defer_payment';
COMMENT ON FUNCTION stock.defer_payment IS 'let an order ship before it is paid';

CREATE FUNCTION stock.resolve_payment(
    order_key text, payment_ref text, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_resolve_payment';
COMMENT ON FUNCTION stock.resolve_payment IS 'take a refunded payment off refunds_due';

-- The last condition lets a search by payment_ref use the two partial indexes that between them have every ref.
CREATE VIEW stock.payments AS
SELECT shop, order_key, payment_ref, state, created_at, changed_at, resolved_at
FROM (SELECT shop, order_key, payment_ref, state, created_at, changed_at, resolved_at, NULL::timestamptz AS paying_since
      FROM stock.payment
      UNION ALL
      SELECT shop, order_key, payment_ref, CASE WHEN paid_at IS NULL THEN 'in_progress' ELSE 'paid' END,
             payment_since, coalesce(paid_at, payment_since), NULL::timestamptz, paying_since
      FROM stock.order_record) p
WHERE created_at IS NOT NULL AND (paying_since IS NULL OR paying_since IS NOT NULL);
COMMENT ON VIEW stock.payments IS 'every payment reference that an order has seen, and what became of it';

CREATE VIEW stock.refunds_due AS
SELECT shop, order_key, payment_ref, state, changed_at AS due_since
FROM stock.payment
WHERE refund_due;
COMMENT ON VIEW stock.refunds_due IS 'late, duplicate, outdated and rejected payments that have not been resolved';

CREATE VIEW stock.stuck_payments AS
SELECT shop, order_key, buyer, payment_ref, paying_since, expires_at
FROM stock.order_record
WHERE paying_since < statement_timestamp() - interval '1 hour';
COMMENT ON VIEW stock.stuck_payments IS 'orders that have been paying for over an hour';
