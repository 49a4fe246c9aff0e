# Races over backorders.  A has no units, and may be backordered up to 2.
#
# The worker may fill an order at any moment, so the teardown settles first.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 0);
        PERFORM stock.set_policy('A', backorder_limit => 2);
        PERFORM stock.settle();
    END $$;
    CREATE OR REPLACE FUNCTION race.settled() RETURNS SETOF text LANGUAGE sql AS $$
        SELECT stock.settle();
        SELECT concat_ws(', ', 'available ' || available, 'withheld ' || nullif(withheld, 0)) FROM stock.levels
        UNION ALL
        (SELECT concat_ws(' ', order_key, 'holds ' || nullif(held, 0), 'awaits ' || nullif(backordered, 0))
         FROM stock.order_sources ORDER BY order_key)
        UNION ALL
        SELECT format('AUDIT %s: %s', sku, problem) FROM stock.audit()
    $$;
}

teardown { SELECT * FROM race.settled() state; }

session a
step a_order { SELECT outcome FROM stock.place_order('first', 'A', 2); }
step a_order_one { SELECT outcome FROM stock.place_order('first', 'A', 1); }
step a_order_more { SELECT outcome FROM stock.place_order('more', 'A', 2); }
step a_restock { SELECT outcome FROM stock.increment('A', 2); }
step a_restock_one { SELECT outcome FROM stock.increment('A', 1); }
step a_spread { SELECT outcome FROM stock.set_sale('spread', ARRAY['A'], exclusive => false); }
step a_take { SELECT outcome FROM stock.decrement('A'); }
step a_fill { SELECT stock.settle() AS filled; }
step a_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step a_stop { SELECT outcome FROM stock.set_policy('A', backorder_limit => 0); }
step a_keep { SELECT outcome FROM stock.set_policy('A', safety_stock => 1); }
step a_lose { SELECT outcome FROM stock.decrement('A', 1, force => true); }
step a_lock { SELECT outcome FROM stock.lock_item('A'); }
step a_expect {
    SELECT p.outcome FROM stock.expect_inbound('van', race.lines('A 2')) e,
         stock.set_policy('A', backorder_limit => 0, sell_incoming => e.ok) p;
}
step a_receive { SELECT outcome FROM stock.receive_inbound('van'); }
step a_close { SELECT outcome FROM stock.close_inbound('van'); }

session b
step b_order { SELECT outcome FROM stock.place_order('second', 'A', 2); }
step b_order_one { SELECT outcome FROM stock.place_order('second', 'A', 1); }
step b_restock { SELECT outcome FROM stock.increment('A', 3); }
step b_restock_one { SELECT outcome FROM stock.increment('A', 1); }
step b_take { SELECT outcome FROM stock.decrement('A'); }
step b_send {
    SELECT t.outcome FROM stock.set_location('far') l,
         stock.send_transfer('van', race.lines('A 1'), 'default', CASE WHEN l.ok THEN 'far' END) t;
}
step b_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step b_pay { SELECT outcome FROM stock.confirm_payment('first', 'pay'); }
step b_stop { SELECT outcome FROM stock.set_policy('A', backorder_limit => 0); }
step b_lose { SELECT outcome FROM stock.decrement('A', 1, force => true); }
step b_level { SELECT available, withheld FROM stock.levels; }
step b_lock { SELECT outcome FROM stock.lock_item('A'); }
step b_receive { SELECT outcome FROM stock.receive_inbound('van'); }
step b_close { SELECT outcome FROM stock.close_inbound('van'); }

session c
step c_hold_first { SELECT outcome FROM stock.extend_order('first', '1 day'); }
step c_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step c_order { SELECT outcome FROM stock.place_order('third', 'A', 2); }

# The last of the allowance is sold once.
permutation a_LEVEL b_LEVEL a_order b_order_one a_ENDING b_commit

# Allowance that an open transaction gives up is not there yet.
permutation a_order a_rc a_cancel b_order_one a_ENDING

# A restock and a backorder cross, and the order gets the units.
permutation a_rc b_rc a_order b_restock a_ENDING b_commit
permutation a_rc b_rc a_restock b_order a_ENDING b_commit

# A later order does not get the unit that arrives for an earlier one.
permutation a_order_one a_rc b_rc a_restock_one b_order_one a_ENDING b_commit

# A unit that was sold before a backorder could be seen does not count as having arrived for it.
permutation a_rc a_order_one b_restock_one b_rc b_order_one a_commit c_order b_ENDING

# A transfer does not get a unit that an order has counted on while the transfer waited.
permutation a_rc a_order_one b_restock_one a_order_more b_send a_commit

# An order that counts on such a unit holds nothing while it waits for the allowance.
permutation b_order_one a_rc a_order_one b_restock_one c_order b_restock a_commit

# Three units lie in three buckets, and two are for an order that cannot be filled yet.  Only one taker gets the third.
permutation a_order a_spread c_rc c_hold_first b_restock a_rc a_take b_take a_commit c_commit

# Units on their way are sold once, as incoming or as on hand.
permutation a_expect a_order a_rc a_receive b_order_one a_ENDING
permutation a_expect a_rc a_receive b_order a_ENDING

# A receipt waits for an open backorder of its units, so the next order cannot have them too.
permutation a_expect a_rc a_order b_receive c_order a_commit

# A delivery is called off while its units are sold.
permutation a_expect a_rc a_close b_order a_ENDING
permutation a_expect a_rc a_order b_close a_ENDING

# A cancel or a payment takes the order as the fill has left it.
permutation a_order a_LEVEL b_LEVEL a_restock a_fill b_cancel a_ENDING b_commit
permutation a_order a_rc a_restock a_fill b_pay a_ENDING

# Units that arrive for an order that is being cancelled go to the next, or else to that order.
permutation a_order_one b_order_one a_rc a_cancel b_restock a_ENDING

# A change of rules and lock_item wait for a backorder in flight, and the other way round.
permutation a_LEVEL b_LEVEL a_order b_stop a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_stop b_order a_ENDING b_commit
permutation a_rc a_order b_lock a_ENDING
permutation a_rc a_lock b_order a_commit

# Safety stock that gave way to an order's units is whole again once that order is cancelled.
permutation a_keep a_order c_rc c_hold_first b_restock c_cancel b_lose c_commit b_level
permutation a_keep a_order c_rc c_hold_first b_restock a_rc a_lose c_cancel a_commit c_commit b_level
permutation a_order c_rc c_hold_first a_restock a_rc a_keep c_cancel a_commit c_commit b_level
