-- Too many orders to one address.
\ir lib/begin.psql

CALL given($$create_item('A', 100)$$, $$set_sale('drop', '{A}', 50, max_per_address => 2)$$,
           $$set_sale('other', '{A}', max_per_address => 1, address_window => '1 h')$$);

CREATE FUNCTION deliver(key text, address text, sale text DEFAULT 'drop') RETURNS text LANGUAGE sql AS $$
    SELECT format($c$place_order(%1$L, 'A', 2, %1$L, NULL, %2$L, %3$L)$c$, key, sale, jsonb_build_object('address', address))
$$;
\set clear '{"detail": null}'
\set flagged '{"detail.in_review": true}'

-- It is orders that count, not units; case and spacing do not make another address.
SELECT accepts(deliver('first', '1 High St'), :'clear');
SELECT accepts(deliver('second', '1 HIGH ST'), :'clear');
SELECT accepts(deliver(key, address), :'flagged')
FROM (VALUES ('approved', '1 High St'), ('unpaid', E' 1  high\tst\n'), ('paying', '1HighSt'), ('paid', U&'1\00A0High St'),
             ('cancelled', '1 high st'), ('emptied', '1 high st')) AS orders (key, address);
SELECT accepts(deliver('neighbour', '11 High St'), :'clear');
SELECT accepts(deliver('elsewhere', '1 High St', 'other'), :'clear');
SELECT replays(deliver('approved', '9 Low Rd'), :'flagged');
SELECT shows($$SELECT sale_key, buyer, address, status FROM stock.reviews WHERE order_key = 'approved'$$,
             'drop approved 1 High St pending');
SELECT bag_eq('SELECT order_key FROM stock.reviews', 'SELECT order_key FROM stock.orders WHERE in_review', 'the views agree');

-- It can be paid, but not shipped until it is approved.
SELECT refuses($$ship('approved')$$, 'not_paid');
SELECT accepts($$confirm_payment('approved', 'p')$$);
SELECT refuses($$ship('approved')$$, 'in_review');
SELECT refuses($$ship('approved', cart('A:1'), 'k')$$, 'in_review');
SELECT accepts($$review_order('approved', true)$$, '{"status": "paid", "detail": null}');
SELECT replays($$review_order('approved', true)$$);
SELECT refuses($$review_order('approved', false)$$, 'not_in_review');
SELECT accepts($$ship('approved')$$);

-- Rejection cancels an unpaid order, and takes the lines and refunds the payment of a paid one.
CALL given($$begin_payment('paying', 'p')$$, $$confirm_payment('paid', 'p')$$, $$confirm_payment('emptied', 'p')$$,
           $$cancel_lines('emptied')$$);
SELECT level_is('A', 82, reserved => 14, allocated => 2);
SELECT accepts($$review_order('unpaid', false)$$, '{"status": "cancelled"}');
SELECT accepts($$review_order('paying', false)$$, '{"status": "cancelled"}');
SELECT accepts($$review_order('paid', false)$$, '{"status": "paid"}');
SELECT accepts($$review_order('emptied', false)$$, '{"status": "paid"}');
SELECT replays($$review_order('paid', false)$$);
SELECT refuses($$review_order('paid', true)$$, 'not_in_review');
SELECT refuses($$ship('paid')$$, 'exceeds_order');
SELECT level_is('A', 88, reserved => 10);
SELECT shows($$SELECT cancel_reason FROM stock.orders WHERE order_key = 'unpaid'$$, 'rejected');
SELECT shows($$SELECT cancelled, to_ship FROM stock.order_lines WHERE order_key = 'paid'$$, '2 0');
SELECT records($$confirm_payment('paying', 'p')$$, 'late_payment');
SELECT shows('SELECT order_key, state FROM stock.refunds_due ORDER BY 1', 'emptied rejected', 'paid rejected', 'paying late');
SELECT answers($$confirm_payment('paid', 'p')$$, '{"replayed": true, "writes": false}');
SELECT accepts($$resolve_payment('paid', 'p')$$);
SELECT shows('SELECT order_key FROM stock.refunds_due ORDER BY 1', 'emptied', 'paying');

-- A cancelled order leaves review, and no longer counts for its address.
CALL given($$cancel_order('cancelled')$$);
SELECT refuses($$review_order('cancelled', true)$$, 'not_in_review');
SELECT is_empty('SELECT * FROM stock.reviews', 'nothing is left to review');
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '8');
CALL given($$cancel_order('first')$$, $$cancel_order('second')$$);
SELECT refuses($$place_order('refused', 'A', 99, sale_key => 'drop', context => '{"address": "1 High St"}')$$, 'sale_sold_out');
SELECT accepts(deliver('again', '1 High St'), :'clear');
SELECT accepts(deliver('once more', '1 High St'), :'flagged');
SELECT accepts($$review_order('once more', true)$$, '{"status": "pending"}');

-- With a window, only recent orders count.
CALL age_order('elsewhere', '59 min');
SELECT accepts(deliver('soon', '1 High St', 'other'), :'flagged');
CALL age_order('elsewhere', '62 min');
CALL age_order('soon', '61 min');
SELECT accepts(deliver('later', '1 High St', 'other'), :'clear');

-- Addresses are counted before there is a rule for them, and in any alphabet.
CALL given($$set_sale('lax', '{A}')$$, deliver('lax1', 'x', 'lax'), deliver('lax2', 'x', 'lax'),
           deliver('street1', U&'\00E9cole 1', 'lax'), $$set_sale('lax', max_per_address => 1)$$);
SELECT accepts(deliver('lax3', 'x', 'lax'), :'flagged');
SELECT accepts(deliver('street2', U&'\00E9COLE 1', 'lax'), :'flagged');
SELECT accepts(deliver('street3', U&'\00E8cole 1', 'lax'), :'clear');

\ir lib/end.psql
