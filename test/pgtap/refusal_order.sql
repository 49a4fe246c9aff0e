-- When two refusals apply to an order, the earlier in this list wins.  Every pair is tried, each in a shop of its own.
\ir lib/begin.psql

-- Without a cause, ann orders 2 of A in the sale "drop" and succeeds.  A cause changes the shop ("setup", where %L is
-- the shop), the order ("changes"), or adds a line to it.
CREATE TABLE cause (rank serial, outcome text, setup text[] DEFAULT '{}', changes jsonb DEFAULT '{}', line text);
INSERT INTO cause (outcome, setup, changes, line) VALUES
    ('key_conflict', ARRAY[$$place_order('o', 'PLAIN', 9, shop => %L)$$], '{}', NULL),
    ('blocked', ARRAY[$$block('ann', shop => %L)$$], '{}', NULL),
    ('blocked', ARRAY[$$block(network => '192.0.2.0/24', shop => %L)$$], '{}', NULL),
    ('unknown_sale', '{}', '{"sale_key": "none"}', NULL),
    ('unknown_sku', '{}', '{}', 'UNKNOWN:1'),
    ('archived', ARRAY[$$archive_item('OLD', shop => %L)$$], '{}', 'OLD:1'),
    ('not_in_sale', ARRAY[$$set_sale('drop', '{B}', shop => %L)$$], '{}', NULL),
    ('sale_only', ARRAY[$$set_sale('rival', '{RARE}', shop => %L)$$], '{}', 'RARE:1'),
    ('rate_limited', ARRAY[$$set_sale('drop', buyer_rate => 0.001, shop => %L)$$, 'try'], '{}', NULL),
    ('rate_limited', ARRAY[$$set_sale('drop', ip_rate => 0.001, shop => %L)$$, 'try'], '{}', NULL),
    ('ended', ARRAY[$$end_sale('drop', %L)$$], '{}', NULL),     -- a sale that ended before its start is "ended"
    ('not_started', ARRAY[$$set_sale('drop', starts_at => '2999-01-01', shop => %L)$$], '{}', NULL),
    ('not_eligible', ARRAY[$$set_sale('drop', required_tags => '{member}', shop => %L)$$], '{}', NULL),
    ('not_eligible', ARRAY[$$set_sale('drop', max_per_address => 1, shop => %L)$$], '{}', NULL),
    ('limit_reached', ARRAY[$$set_sale('drop', per_buyer => 1, shop => %L)$$], '{}', NULL),
    ('sale_sold_out', ARRAY[$$set_sale('drop', quantity => 1, shop => %L)$$], '{}', NULL),
    ('insufficient', ARRAY[$$set_available('A', 1, shop => %L)$$], '{}', NULL);

CREATE FUNCTION check_causes(ranks int[], want text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    shop text := ranks::text;
    request jsonb := '{"order_key": "o", "buyer": "ann", "sale_key": "drop", "context": {"ip": "192.0.2.1"}}';
    lines text := 'A:2';
    c cause;
    step text;
    placement text := 'place_cart(%L, cart(%L), %L, NULL, %L, %L, %L)';
BEGIN
    PERFORM stock.set_on_hand_batch(cart('A:50 B:50 OLD:50 RARE:50 PLAIN:50'), NULL, true, shop);
    CALL given(format($c$set_sale('drop', '{A}', exclusive => false, shop => %L)$c$, shop));

    -- The later cause is set up first, since the earlier one would refuse its try.
    FOR c IN SELECT * FROM cause WHERE rank = ANY (ranks) ORDER BY rank DESC LOOP
        FOREACH step IN ARRAY c.setup LOOP
            IF step = 'try' THEN
                PERFORM answer(format(placement, 'try', 'A:1', 'ann', 'drop', request -> 'context', shop));
            ELSE
                CALL given(format(step, shop));
            END IF;
        END LOOP;
        request := request || c.changes;
        lines := concat_ws(' ', lines, c.line);
    END LOOP;

    RETURN NEXT is(verdict(format(placement, 'o', lines, 'ann', request ->> 'sale_key', request -> 'context', shop)), want,
                   format('%s gives %s', ARRAY(SELECT outcome FROM cause WHERE rank = ANY (ranks) ORDER BY rank), want));
    IF want <> 'ok' THEN
        RETURN NEXT is(verdict(format('place_batch(%L, %L)', jsonb_build_array(request || jsonb_build_object('lines', cart(lines))),
                                      shop)), want, 'and so it does in a batch');
    END IF;
END $$;

SELECT check_causes('{}', 'ok');
SELECT check_causes(ARRAY[rank], outcome) FROM cause;
SELECT check_causes(ARRAY[winner.rank, loser.rank], winner.outcome)
FROM cause AS winner JOIN cause AS loser ON winner.rank < loser.rank AND winner.outcome <> loser.outcome;
SELECT shows($$SELECT shop FROM stock.orders WHERE order_key = 'o' AND buyer = 'ann'$$, '{}');

\ir lib/end.psql
