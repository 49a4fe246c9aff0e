# Carts that share items.  Items are locked in the order of their SKUs, whatever the
# order of the lines or of their creation.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('B', 2), stock.create_item('A', 5); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_cart { SELECT outcome FROM stock.place_cart('first', race.lines('A 1, B 1')); }
step a_take_a { SELECT outcome FROM stock.decrement('A'); }
step a_take_b { SELECT outcome FROM stock.decrement('B'); }
step a_take_all_b { SELECT outcome FROM stock.decrement('B', 2); }

session b
step b_earlier { SELECT outcome FROM stock.create_item('0'); }
step b_cart { SELECT outcome, detail FROM stock.place_cart('second', race.lines('B 1, A 1')); }
step b_amend { SELECT outcome FROM stock.amend_order('second', race.lines('B 2, A 2')); }
step b_cancel { SELECT outcome FROM stock.cancel_order('second'); }

# Opposite carts.
permutation a_LEVEL b_LEVEL a_cart b_cart a_ENDING b_commit

# While b waits for A it does not hold B, its first line.  If it did,
# a's second call would deadlock.
permutation a_LEVEL b_LEVEL a_take_a b_cart a_take_b a_ENDING b_commit
permutation b_cart a_LEVEL b_LEVEL a_take_a b_amend a_take_b a_ENDING b_commit
permutation b_cart a_LEVEL b_LEVEL a_take_a b_cancel a_take_b a_ENDING b_commit

# A first call looks at all its items before it takes any.  A later one has only the order to go by.
permutation a_rc b_rc a_take_a b_earlier b_cart a_take_b a_commit b_commit

# All or nothing: a cart that loses B while it waits keeps none of A.
permutation a_LEVEL b_LEVEL a_take_all_b b_cart a_ENDING b_commit
