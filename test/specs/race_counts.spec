# Warehouse counts against orders, on a split item with 10 units on hand, 8 of
# them promised.  A count never takes an order's units away.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 10);
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
        PERFORM stock.place_order('unpaid', 'A', 2), stock.place_order('paid', 'A', 6);
        PERFORM stock.confirm_payment('paid', 'pay');
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_count_5 { SELECT outcome, available FROM stock.set_on_hand('A', 5); }
step a_order { SELECT outcome FROM stock.place_order('first', 'A', 2); }
step a_cancel { SELECT outcome FROM stock.cancel_order('unpaid'); }
step a_ship { SELECT outcome FROM stock.ship('paid'); }

session b
step b_count_5 { SELECT outcome, available FROM stock.set_on_hand('A', 5); }
step b_count_12_earlier { SELECT outcome, available FROM stock.set_on_hand('A', 12, counted_at => now()); }
step b_order { SELECT outcome FROM stock.place_order('second', 'A', 2); }
step b_cancel { SELECT outcome FROM stock.cancel_order('unpaid'); }
step b_ship { SELECT outcome FROM stock.ship('paid'); }
step b_restock { SELECT outcome, available FROM stock.increment('A', 4); }

# The count includes an order in flight in the shortfall; an order that waited
# for the count finds nothing left.
permutation a_LEVEL b_LEVEL a_order b_count_5 a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_count_5 b_order a_ENDING b_commit

# Units that come back or in pay off the shortfall first, in either order.
permutation a_LEVEL b_LEVEL a_count_5 b_cancel a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_cancel b_count_5 a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_count_5 b_restock a_ENDING b_commit

# Six units cannot be shipped from a shelf that was just found to hold five.
permutation a_LEVEL b_LEVEL a_count_5 b_ship a_ENDING b_commit

# b counted as its transaction began, before a's call.  A shipment is applied
# on top of that count, and a later count makes it stale.
permutation a_LEVEL b_LEVEL a_ship b_count_12_earlier a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_count_5 b_count_12_earlier a_ENDING b_commit
