-- Data of every kind, for the upgrade test, which checks that it fills every table.
-- Each release is loaded with its own copy of this file.  The roles exist already.

SELECT stock.grant_access('reader', 'read');
SELECT stock.grant_access('seller', 'sell');
SELECT stock.grant_access('keeper', 'admin');
SELECT * FROM stock.subscribe('mailer');
SELECT * FROM stock.subscribe('accounts', '{paid}', shop => 'north');

SELECT * FROM stock.create_item('mug', 100);
SELECT * FROM stock.create_item('mug', 7, shop => 'north');
SELECT * FROM stock.create_item('cap', 5);
SELECT * FROM stock.create_item('print', 50);
SELECT * FROM stock.create_item('retired');
SELECT * FROM stock.archive_item('retired');
SELECT * FROM stock.decrement('mug', 1, 'breakage', reason => 'dropped');

SELECT * FROM stock.place_order('pending', 'mug', 2, 'ann', '1 day');
SELECT * FROM stock.place_order('pending', 'mug', 3, 'ann', '1 day', shop => 'north');
SELECT * FROM stock.place_order('paying', 'mug', 1, 'bob', '1 day');
SELECT * FROM stock.begin_payment('paying', 'first try');
SELECT * FROM stock.fail_payment('paying', 'first try');
SELECT * FROM stock.begin_payment('paying', 'second try');
SELECT * FROM stock.place_order('cancelled', 'mug');
SELECT * FROM stock.cancel_order('cancelled', 'changed their mind');
SELECT * FROM stock.confirm_payment('cancelled', 'too late');

SELECT * FROM stock.place_cart('paid', '[{"sku": "mug", "quantity": 5}, {"sku": "cap", "quantity": 4}]');
SELECT * FROM stock.confirm_payment('paid', 'receipt');
SELECT * FROM stock.ship('paid', '[{"sku": "mug", "quantity": 3}]', 'parcel');
SELECT * FROM stock.return_lines('paid', true, '[{"sku": "mug", "quantity": 1}]', 'return');
SELECT * FROM stock.cancel_lines('paid', '[{"sku": "mug", "quantity": 1}]', 'refund');
SELECT * FROM stock.set_on_hand('cap', 1);

SELECT * FROM stock.set_sale('drop', '{print}', 20, per_buyer => 2, ttl => '1 day', max_per_address => 1,
                             required_tags => '{member}');
SELECT * FROM stock.place_order('in sale', 'print', 2, 'ann', sale_key => 'drop',
                                context => '{"address": "1 High St", "tags": ["member"]}');
SELECT * FROM stock.place_order('in review', 'print', 1, 'bob', sale_key => 'drop',
                                context => '{"address": "1 High St", "tags": ["member"]}');
SELECT s.* FROM generate_series(1, 9) n, stock.set_sale('past ' || n, '{print}', ends_at => '2020-01-01') s;
SELECT * FROM stock.block('eve', '192.0.2.0/24', reason => 'bot');
SELECT * FROM stock.acquire_lease('import', '1 day');

SELECT * FROM stock.set_location('store', 10);
SELECT * FROM stock.create_item('pen', 9);
SELECT * FROM stock.send_transfer('van', '[{"sku": "pen", "quantity": 6}]', 'default', 'store');
SELECT * FROM stock.receive_inbound('van', '[{"sku": "pen", "quantity": 4}]', 'first box');
SELECT * FROM stock.place_order('split', 'pen', 5, ttl => '1 day', locations => '{store, default}');

SELECT * FROM stock.create_item('game', 3);
SELECT * FROM stock.set_policy('game', safety_stock => 2, low_stock => 1, backorder_limit => 1, sell_incoming => true);
SELECT * FROM stock.expect_inbound('ship', '[{"sku": "game", "quantity": 4}]');
SELECT * FROM stock.place_order('awaiting', 'game', 4, ttl => '1 day');
SELECT * FROM stock.increment('game', 1);
SELECT stock.settle();

SELECT * FROM stock.create_item('ink');
SELECT * FROM stock.increment('ink', 5, occurred_at => now() - interval '3 hours');
SELECT * FROM stock.decrement('ink', 4, occurred_at => now() - interval '1 hour');
SELECT * FROM stock.set_on_hand('ink', 1, counted_at => now() - interval '2 hours');
SELECT * FROM stock.place_order('on account', 'mug');
SELECT * FROM stock.defer_payment('on account');
