# Races over items at two locations.  East is preferred to west, and each has 2 of A and 2 of B.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.set_location('east', 1), stock.set_location('west', 2);
        PERFORM stock.create_item(sku, 2, location => 'east'), stock.increment(sku, 2, location => 'west')
        FROM unnest(ARRAY['A', 'B']) sku;
    END $$;
}

# Levels that are as they began are left out.
teardown {
    (SELECT concat_ws(', ', format('%s at %s: available %s', sku, location, available),
                      'reserved ' || nullif(reserved, 0), 'withheld ' || nullif(withheld, 0),
                      'incoming ' || nullif(incoming, 0)) AS state
     FROM stock.location_levels WHERE (available, on_hand, incoming) <> (2, 2, 0) ORDER BY sku, location)
    UNION ALL
    SELECT format('AUDIT %s: %s', sku, problem) FROM stock.audit();
}

session a
step a_take_east { SELECT outcome FROM stock.decrement('A', 2, location => 'east'); }
step a_take_b_east { SELECT outcome FROM stock.decrement('B', 2, location => 'east'); }
step a_order_west { SELECT outcome FROM stock.place_order('first', 'A', 2, locations => ARRAY['west']); }
step a_move_east { SELECT outcome FROM stock.move_order('first', 'east'); }
step a_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step a_send { SELECT outcome FROM stock.send_transfer('van', race.lines('A 2'), 'east', 'west'); }
step a_receive { SELECT outcome FROM stock.receive_inbound('van'); }
step a_receive_one { SELECT outcome FROM stock.receive_inbound('van', race.lines('A 1'), 'box 1'); }
step a_allow_east { SELECT outcome FROM stock.set_policy('A', backorder_limit => 9, location => 'east'); }
step a_order_east { SELECT outcome FROM stock.place_order('first', 'A', 1, locations => ARRAY['east']); }
step a_restock_east { SELECT outcome FROM stock.increment('A', 1, location => 'east'); }
step a_open_depot {
    DO $$ BEGIN
        PERFORM stock.set_location('depot', 3), stock.increment('A', 2, location => 'depot');
        PERFORM stock.place_order('spread', 'A', 4, locations => ARRAY['east', 'depot']);
    END $$;
}
step a_restock_depot { SELECT outcome FROM stock.increment('A', 1, location => 'depot'); }
step a_open_north { SELECT outcome FROM stock.set_location('north'); }
step a_stock_north { SELECT outcome FROM stock.increment('A', 1, location => 'north'); }
step a_restock_default { SELECT outcome FROM stock.increment('A', 1, location => 'default'); }
step a_expect { SELECT outcome FROM stock.expect_inbound('van', race.lines('A 2, B 2'), 'east'); }
step a_sell_incoming { SELECT outcome FROM stock.set_policy('A', sell_incoming => true, location => 'east'); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }

session b
step b_earlier { SELECT outcome FROM stock.create_item('0', 2); }
step b_order { SELECT outcome, detail -> 'sources' -> 0 ->> 'location' AS at FROM stock.place_order('second', 'A', 2); }
step b_collect { SELECT outcome FROM stock.place_order('second', 'A', 2, locations => ARRAY['east']); }
step b_cart {
    SELECT outcome, jsonb_path_query_array(detail, '$.sources.location') AS at
    FROM stock.place_cart('second', race.lines('A 2, B 2'));
}
step b_move_east { SELECT outcome, replayed FROM stock.move_order('first', 'east'); }
step b_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step b_receive { SELECT outcome, replayed FROM stock.receive_inbound('van'); }
step b_receive_two { SELECT outcome FROM stock.receive_inbound('van', race.lines('A 2'), 'box 2'); }
step b_close { SELECT outcome FROM stock.close_inbound('van'); }
step b_collect_one { SELECT outcome FROM stock.place_order('second', 'A', 1, locations => ARRAY['east']); }
step b_send { SELECT outcome FROM stock.send_transfer('van', race.lines('A 1'), 'east', 'west'); }
step b_import {
    SELECT outcome FROM stock.import_orders(jsonb_build_array(jsonb_build_object(
        'order_key', 'old', 'status', 'pending',
        'lines', jsonb_build_array(jsonb_build_object('sku', 'A', 'quantity', 3, 'location', 'east')))));
}
step b_pay_spread { SELECT outcome FROM stock.confirm_payment('spread', 'paid'); }
step b_restock_default { SELECT outcome FROM stock.increment('A', 1, location => 'default'); }
step b_restock_east { SELECT outcome FROM stock.increment('A', 1, location => 'east'); }
step b_lock { SELECT outcome FROM stock.lock_item('A'); }
step b_repair { SELECT outcome FROM stock.repair('A'); }
step b_watch_east { SELECT outcome FROM stock.set_policy('A', low_stock => 1, location => 'east'); }

session c
step c_close_east { SELECT outcome FROM stock.set_location('east', sellable => false); }
step c_take_east { SELECT outcome FROM stock.decrement('A', 2, location => 'east'); }
step c_open_east { SELECT outcome FROM stock.set_location('east', sellable => true); }
step c_count_default { SELECT outcome FROM stock.set_on_hand('A', 7, location => 'default'); }
step c_restock_b_east { SELECT outcome FROM stock.increment('B', 1, location => 'east'); }
step c_settle { DO $$ BEGIN PERFORM stock.settle(); END $$; }
step c_queue { SELECT order_key, quantity FROM stock.backorders; }
step c_subscribe { SELECT outcome FROM stock.subscribe('ears', ARRAY['out_of_stock', 'back_in_stock']); }
step c_alerts { SELECT kind FROM stock.take_events('ears'); }

# An order waits for its preferred location, and goes elsewhere if the units are gone.
permutation a_LEVEL b_LEVEL a_take_east b_order a_ENDING b_commit

# The only free units change places while it waits.  At no moment are there too few.
permutation a_order_west a_LEVEL b_LEVEL a_move_east b_order a_ENDING b_commit

# A cart that loses B at east goes to west whole, and leaves A at east to others.
permutation a_rc b_rc a_take_b_east b_cart a_commit c_take_east b_commit

# The same as a later call, which has locked A at east by the time that it waits for B.
permutation a_rc b_rc a_take_b_east b_earlier b_cart a_commit c_take_east b_commit

# An order takes nothing from a location that became unsellable while it waited.
permutation a_rc a_take_east b_order c_close_east a_rollback
permutation a_rc a_take_east b_collect c_close_east a_rollback

# Two receipts of one inbound bring its units once.
permutation a_send a_LEVEL b_LEVEL a_receive b_receive a_ENDING b_commit
permutation a_send a_rc a_receive_one b_receive_two a_ENDING
permutation a_send a_rc a_receive_one b_close a_ENDING

# A cancel frees the units where the move has left them, and a cancelled order does not move.
permutation a_order_west a_LEVEL b_LEVEL a_move_east b_cancel a_ENDING b_commit
permutation a_order_west a_rc a_cancel b_move_east a_ENDING

# A rollback to a savepoint ends the wait for an item that takes backorders.
permutation a_allow_east c_settle a_rc a_savepoint a_order_east b_rc b_earlier b_collect_one a_undo a_commit b_commit

# A call that has waited for a new rule obeys it: a transfer spares the queue's unit, and an import backorders.
permutation a_rc a_allow_east a_take_east a_order_east a_restock_east b_send a_commit c_settle
permutation a_rc a_allow_east b_import a_commit c_queue

# The allowance that the rule brings is taken in its turn, before the next item.
permutation a_expect a_take_east a_rc a_sell_incoming b_receive c_rc c_restock_b_east a_commit a_rc a_order_east c_commit a_take_b_east a_commit

# A first threshold waits for a location that is closing, so its reopening is reported.
permutation c_subscribe c_rc c_close_east b_watch_east c_commit c_settle c_open_east c_settle c_alerts

# An item's locations are locked by name, whichever came first, so b holds nothing at east while it waits at depot.
permutation a_open_depot a_rc b_rc a_restock_depot b_earlier b_pay_spread a_restock_east a_commit b_commit
permutation a_open_depot a_rc b_rc a_restock_depot b_earlier b_lock a_restock_east a_commit b_commit
permutation a_open_depot a_rc b_rc a_restock_depot b_earlier b_repair a_restock_east a_commit b_commit

# A first stocking needs all of default.  Coming late, it is the one to fail, even behind a count.
permutation a_open_north a_restock_default a_rc b_rc a_restock_east b_restock_default b_restock_east c_count_default a_stock_north a_rollback b_commit
