# Transactions of several calls that each hold a part of one item.  A sale has
# spread its 32 units over 16 buckets, so after one order of a unit each, a and b
# have one more in their own bucket, and 28 are free.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 32);
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
setup { BEGIN; DO $$ BEGIN PERFORM stock.place_order('a1', 'A'); END $$; }
step a_order_30 { SELECT outcome, detail FROM stock.place_order('a2', 'A', 30); }
step a_lock { SELECT outcome FROM stock.lock_item('A'); }
step a_restock { SELECT outcome FROM stock.increment('A', 100); }
step a_swap { SELECT outcome, attempts FROM stock.decrement_cas('A'); }

session b
setup { BEGIN; DO $$ BEGIN PERFORM stock.place_order('b1', 'A'); END $$; }
step b_order_30 { SELECT outcome, detail FROM stock.place_order('b2', 'A', 30); }
step b_order_29 { SELECT outcome, detail FROM stock.place_order('b2', 'A', 29); }
step b_take_30 { SELECT outcome, detail FROM stock.decrement('A', 30); }
step b_amend_31 { SELECT outcome, detail FROM stock.amend_order('b1', race.lines('A 31')); }
step b_batch { SELECT order_key, outcome, detail FROM stock.place_batch(race.orders('b2: A 29', 'b3: A 1')); }
step b_swap_30 { SELECT outcome, attempts FROM stock.decrement_cas('A', 30, retry_for => '1 h'); }
step b_take_at_version {
    SELECT outcome FROM stock.decrement('A', expected_version => (SELECT version FROM stock.levels));
}
step b_lock { SELECT outcome FROM stock.lock_item('A'); }
step b_restock { SELECT outcome FROM stock.increment('A', 100); }
step b_swap { SELECT outcome, attempts FROM stock.decrement_cas('A'); }
step b_pay { SELECT outcome FROM stock.confirm_payment('b1', 'pay'); }
step b_cancel { SELECT outcome FROM stock.cancel_order('b1'); }

# a waits for b's last unit.  b would wait for a's, and is refused instead.
permutation a_order_30 b_order_30 b_commit a_commit
permutation a_order_30 b_take_30 b_amend_31 b_swap_30 b_take_at_version b_commit a_commit

# What b can get without a's bucket, it gets: a holds none of the free ones while it waits.
permutation a_order_30 b_order_29 b_commit a_commit
permutation a_order_30 b_batch b_commit a_commit

# Everything else makes do with the bucket that b has.
permutation a_order_30 b_restock b_swap b_pay b_commit a_commit
permutation a_restock b_restock a_swap b_swap b_cancel a_commit b_commit

# Both want the whole item.  The second to ask fails at once, and the first goes on.
permutation a_lock b_order_30 b_lock b_commit a_commit
