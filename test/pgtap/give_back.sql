-- No mix of cancelling, expiry, returns and review gives a unit back twice, to the item, the quota or the buyer.
\ir lib/begin.psql

-- The order is for 3 units and in review.  %L is a fresh idempotency key.
CREATE TABLE step (name text, template text);
INSERT INTO step VALUES
    ('cancel', $$cancel_order('o', force => true)$$),
    ('expire', 'expire_orders()'),
    ('fail', $$fail_payment('o')$$),
    ('pay', $$confirm_payment('o', 'p')$$),
    ('reject', $$review_order('o', false)$$),
    ('approve', $$review_order('o', true)$$),
    ('ship 2', $$ship('o', cart('A:2'), %L)$$),
    ('cancel 1', $$cancel_lines('o', cart('A:1'), %L)$$),
    ('cancel rest', $$cancel_lines('o')$$),
    ('return 1', $$return_lines('o', true, cart('A:1'), %L)$$),
    ('return rest', $$return_lines('o', true)$$);

-- Of the 10 units, another order of the same buyer holds 4, which a second refund would eat into.
CREATE FUNCTION figures(OUT item bigint, OUT quota bigint, OUT buyer bigint, OUT held bigint) LANGUAGE sql AS $$
    SELECT 6 - stock.available('A'), (SELECT sold - 4 FROM stock.sales),
           (SELECT units - 4 FROM stock.tally WHERE NOT is_address),
           (SELECT CASE WHEN status = 'cancelled' THEN 0 ELSE quantity - cancelled - returned END
            FROM stock.orders JOIN stock.order_lines USING (shop, order_key) WHERE order_key = 'o')
$$;

-- Tries every step from the present state, goes on from each that changed something, and undoes it.
-- Returns each sequence tried, and whether all the counts then agreed with what the order holds.
CREATE FUNCTION explore(path text[]) RETURNS TABLE (steps text[], agrees bool) LANGUAGE plpgsql AS $$
DECLARE
    s step;
    before text := fingerprint();
    f record;
BEGIN
    FOR s IN SELECT * FROM step LOOP
        BEGIN
            IF s.name = 'expire' AND (SELECT status IN ('pending', 'paying') FROM stock.orders WHERE order_key = 'o') THEN
                CALL make_overdue('o');
            END IF;
            PERFORM answer(format(s.template, 'key ' || cardinality(path)));
            f := figures();
            steps := path || s.name;
            agrees := f.held BETWEEN 0 AND 3 AND f.held = ALL (ARRAY[f.item, f.quota, f.buyer]);
            RETURN NEXT;
            IF agrees AND fingerprint() <> before AND (s.name LIKE '% 1' OR s.name <> ALL (path)) THEN
                RETURN QUERY SELECT * FROM explore(steps);
            END IF;
            RAISE SQLSTATE 'UNDO0';
        EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
            NULL;
        END;
    END LOOP;
END $$;

CALL given($$create_item('A', 10)$$, $$set_sale('drop', '{A}', 10, per_buyer => 10, max_per_address => 1)$$,
           $$place_order('other', 'A', 4, 'ann', '1 day', 'drop', '{"address": "x"}')$$,
           $$place_order('o', 'A', 3, 'ann', NULL, 'drop', '{"address": "x"}')$$, $$begin_payment('o', 'p', '1 min')$$);
CREATE TABLE tried AS SELECT * FROM explore('{}');

SELECT is_empty('SELECT steps FROM tried WHERE agrees IS NOT TRUE', 'after every sequence the counts are what the order holds');
SELECT ok(EXISTS (SELECT FROM tried WHERE steps = sequence::text[]), 'among them ' || sequence)
FROM unnest(ARRAY['{cancel, expire}', '{expire, reject}', '{reject, pay, cancel rest}', '{fail, expire, cancel}',
                  '{pay, cancel 1, reject, cancel rest}',
                  '{pay, approve, ship 2, return 1, cancel rest, return rest, return 1}']) AS sequence;

\ir lib/end.psql
