# What happens while a call waits, or after its transaction's snapshot, without
# changing any row that the call goes on to lock.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 100), stock.create_item('B', 100);
        PERFORM stock.set_sale('drop', ARRAY['A'], quantity => 10, per_buyer => 6);
        PERFORM stock.place_order('first', 'A', 1, 'ann', sale_key => 'drop');
        PERFORM stock.block('eve');
        PERFORM stock.release_lease('job', token) FROM stock.acquire_lease('job', '1 hour');
        UPDATE stock.lease_record SET token = 1, expires_at = now() - interval '10 minutes';
    END $$;
}
teardown { SELECT sold, (SELECT count(*) FROM stock.audit()) AS problems FROM stock.sales; }

session a
setup { BEGIN; }
step a_add_b { SELECT outcome FROM stock.set_sale('drop', ARRAY['A', 'B']); }
step a_swap_for_b { SELECT outcome FROM stock.set_sale('drop', ARRAY['B']); }
step a_lock_and_block { SELECT b.outcome FROM stock.lock_item('B'), stock.block('bob') b; }
step a_unblock { SELECT outcome FROM stock.unblock('eve'); }
step a_prune { SELECT stock.prune('5 minutes'); }

session b
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT buyer FROM stock.blocks; }
step b_small_cart {
    SELECT outcome FROM stock.place_cart('second', race.lines('A 1, B 4'), 'bob', sale_key => 'drop');
}
step b_big_cart {
    SELECT outcome FROM stock.place_cart('second', race.lines('A 1, B 50'), 'bob', sale_key => 'drop');
}
step b_small_amend {
    SELECT outcome FROM stock.amend_order('first', race.lines('A 1, B 4'));
}
step b_big_amend {
    SELECT outcome FROM stock.amend_order('first', race.lines('A 1, B 50'));
}
step b_cancel { SELECT outcome FROM stock.cancel_order('second'); }
step b_order_a { SELECT outcome FROM stock.place_order('second', 'A', 1, 'bob', sale_key => 'drop'); }
step b_order_b { SELECT outcome FROM stock.place_order('second', 'B', 1, 'bob'); }
step b_order_as_eve { SELECT outcome FROM stock.place_order('second', 'B', 1, 'eve'); }
step b_acquire { SELECT outcome FROM stock.acquire_lease('job', '1 hour'); }

# An item that joins the sale counts for it, and one that leaves does not.
permutation a_add_b b_small_cart a_commit
permutation a_add_b b_small_cart a_commit b_cancel
permutation a_add_b b_big_cart a_ENDING
permutation a_add_b b_small_amend a_commit
permutation a_add_b b_big_amend a_commit
permutation a_swap_for_b b_order_a a_commit

# The block list is read again after a wait, and a deletion from it is a conflict.
permutation a_lock_and_block b_order_b a_commit
permutation b_ser a_unblock a_commit b_order_as_eve b_commit

# Nobody holds a lease that is being deleted.
permutation a_prune b_acquire a_ENDING
