# Late messages, revival and renaming against the calls that they race with.

setup { CALL race.reset(); }
teardown { SELECT * FROM race.state; }

session a

# Split, with 10 units of which 2 are paid for.  None has been counted.
step a_has_10 {
    DO $$ BEGIN
        PERFORM stock.create_item('A');
        PERFORM stock.increment('A', 10, occurred_at => '2020-01-01');
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
        PERFORM stock.place_order('paid', 'A', 2), stock.confirm_payment('paid', 'pay');
    END $$;
}

# Split.  The count found 1 and 6 have been sold since, so 5 are missing.
step a_lacks_5 {
    DO $$ BEGIN
        PERFORM stock.create_item('A');
        PERFORM stock.increment('A', 10, occurred_at => '2020-01-01');
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
        PERFORM stock.decrement('A', 6, occurred_at => '2020-01-09');
        PERFORM stock.set_on_hand('A', 1, counted_at => '2020-01-03');
    END $$;
}

# One unit, which an expired order had.
step a_has_1 {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 1);
        PERFORM stock.place_order('late', 'A', ttl => '1 microsecond');
        PERFORM stock.extend_order('late', '1 hour');
    END $$;
}
step a_count_7 { SELECT outcome, available FROM stock.set_on_hand('A', 7, counted_at => '2020-01-05'); }
step a_receive_3_before { SELECT outcome, detail FROM stock.increment('A', 3, occurred_at => '2020-01-04'); }
step a_receive_3_after { SELECT outcome, detail FROM stock.increment('A', 3, occurred_at => '2020-01-06'); }
step a_sell_8_after { SELECT outcome, detail FROM stock.decrement('A', 8, occurred_at => '2020-01-09'); }
step a_ship_before { SELECT outcome, detail FROM stock.ship('paid', occurred_at => '2020-01-04'); }
step a_order { SELECT outcome FROM stock.place_order('first', 'A'); }
step a_revive { SELECT outcome, status FROM stock.confirm_payment('late', 'pay', revive => true); }
step a_rename { SELECT outcome FROM stock.rename_item('A', 'Z'); }

session b
step b_count_7 { SELECT outcome, available FROM stock.set_on_hand('A', 7, counted_at => '2020-01-05'); }
step b_receive_4_before { SELECT outcome, detail FROM stock.increment('A', 4, occurred_at => '2020-01-04'); }
step b_receive_4_after { SELECT outcome, detail FROM stock.increment('A', 4, occurred_at => '2020-01-06'); }
step b_sell_8_before { SELECT outcome, detail FROM stock.decrement('A', 8, occurred_at => '2020-01-04'); }
step b_ship_before { SELECT outcome, detail FROM stock.ship('paid', occurred_at => '2020-01-04'); }
step b_order { SELECT outcome FROM stock.place_order('second', 'A'); }
step b_order_z { SELECT outcome FROM stock.place_order('second', 'Z'); }
step b_cancel_lines { SELECT outcome FROM stock.cancel_lines('paid'); }
step b_revive { SELECT outcome, replayed, status FROM stock.confirm_payment('late', 'pay', revive => true); }
step b_rename { SELECT outcome FROM stock.rename_item('A', 'Z'); }
step b_read { SELECT stock.available('A'); }
step b_lines { SELECT order_key, sku FROM stock.order_lines ORDER BY 1; }

# A movement from before the count leaves the 7 that it found, whichever comes first.
# The count has seen the sale of 8, so that is not refused for the 5 that are left.
permutation a_has_10 a_LEVEL b_LEVEL a_count_7 b_receive_4_before a_ENDING b_commit
permutation a_has_10 a_LEVEL b_LEVEL a_count_7 b_sell_8_before a_ENDING b_commit
permutation a_has_10 a_rc b_rc a_count_7 b_ship_before a_ENDING b_commit
permutation a_has_10 a_LEVEL b_LEVEL a_receive_3_before b_count_7 a_ENDING b_commit
permutation a_has_10 a_rc b_rc a_ship_before b_count_7 a_ENDING b_commit

# One from after it is applied on top.
permutation a_has_10 a_LEVEL b_LEVEL a_count_7 b_receive_4_after a_ENDING b_commit
permutation a_has_10 a_rc b_rc a_receive_3_after b_count_7 a_ENDING b_commit

# A receipt that waited for the count pays the deficit of 1 that this made: 3 are on hand.
permutation a_has_10 a_sell_8_after a_LEVEL b_LEVEL a_count_7 b_receive_4_after a_ENDING b_commit

# Receipts of 3 and 4 pay a deficit of 5 once, and leave 2.  Alone, b's leaves nothing.
permutation a_lacks_5 a_LEVEL b_LEVEL a_receive_3_after b_receive_4_after a_ENDING b_commit

# The last unit goes to the revived order or to the new one, and a payment revives once.
permutation a_has_1 a_LEVEL b_LEVEL a_order b_revive a_ENDING b_commit
permutation a_has_1 a_rc b_rc a_revive b_order a_ENDING b_commit
permutation a_has_1 a_rc b_rc a_revive b_revive a_ENDING b_commit

# A rename waits for an open order, and takes it along.
permutation a_has_10 a_LEVEL b_rc a_order b_rename a_ENDING b_commit b_lines

# Calls wait for a rename and then go by its result.  Readers do not wait.
permutation a_has_10 a_rc b_LEVEL a_rename b_order a_ENDING b_commit
permutation a_has_10 a_rc b_LEVEL a_rename b_order_z a_ENDING b_commit
permutation a_has_10 a_rc b_rc a_rename b_cancel_lines a_ENDING b_commit
permutation a_has_10 a_rc b_rc a_rename b_read b_rename a_ENDING b_commit
