# A request and its duplicate, while the first is still uncommitted.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 5), stock.create_item('B', 5); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_order { SELECT outcome, replayed FROM stock.place_order('k', 'A', 1); }
step a_order_all { SELECT outcome, replayed FROM stock.place_order('k', 'A', 5); }
step a_take { SELECT outcome, replayed FROM stock.decrement('A', 1, 'k'); }
step a_take_all { SELECT outcome, replayed FROM stock.decrement('A', 5, 'k'); }
step a_cancel { SELECT outcome FROM stock.cancel_order('k'); }
step a_create { SELECT outcome FROM stock.create_item('new', 1); }

session b
step b_look { SELECT stock.available('A'); }
step b_order { SELECT outcome, replayed FROM stock.place_order('k', 'A', 1); }
step b_order_all { SELECT outcome, replayed FROM stock.place_order('k', 'A', 5); }
step b_order_other { SELECT outcome, replayed FROM stock.place_order('k', 'B', 1); }
step b_order_too_many { SELECT outcome, replayed FROM stock.place_order('k', 'B', 6); }
step b_take_all { SELECT outcome, replayed FROM stock.decrement('A', 5, 'k'); }
step b_take_other { SELECT outcome, replayed FROM stock.decrement('B', 1, 'k'); }
step b_cas { SELECT outcome, replayed FROM stock.decrement_cas('A', 1, 'k'); }
step b_create { SELECT outcome FROM stock.create_item('new', 2); }
step b_create_upper { SELECT outcome FROM stock.create_item('NEW', 2); }

# The duplicate waits, then replays or does the work itself.  It never raises
# a unique violation.
permutation a_LEVEL b_LEVEL a_order b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_take b_cas a_ENDING b_commit

# A retry that lost the last units to its own first try replays.  It must not
# hear "insufficient", even if its snapshot is older than the first try.
permutation a_LEVEL b_LEVEL a_order_all b_order_all a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_take_all b_take_all a_ENDING b_commit
permutation a_LEVEL b_LEVEL b_look a_order_all a_ENDING b_order_all b_commit

# Another request under the same key.  The two share no item, so only the key
# makes b wait.
permutation a_LEVEL b_LEVEL a_order b_order_other a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_take b_take_other a_ENDING b_commit

# The key comes first even for a request that could be refused without it.
permutation a_LEVEL b_LEVEL a_order b_order_too_many a_ENDING b_commit

# Order keys and idempotency keys do not meet.
permutation a_LEVEL b_LEVEL a_order b_take_other a_ENDING b_commit

# A retry while its order is being cancelled takes no units again.
permutation a_order a_LEVEL b_LEVEL a_cancel b_order a_ENDING b_commit

# A SKU is a key too, whatever its case.
permutation a_LEVEL b_LEVEL a_create b_create a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_create b_create_upper a_ENDING b_commit
