# Batches of orders and of counts that list the same keys and items in
# opposite order.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 2), stock.create_item('B', 2); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_batch { SELECT order_key, outcome FROM stock.place_batch(race.orders('k1: A 1', 'k2: B 2')); }
step a_order_k1 { SELECT outcome FROM stock.place_order('k1', 'A', 1); }
step a_order_k2 { SELECT outcome FROM stock.place_order('k2', 'B', 2); }
step a_counts { SELECT sku, outcome FROM stock.set_on_hand_batch(race.lines('A 7, B 0')); }
step a_new_counts { SELECT sku, outcome FROM stock.set_on_hand_batch(race.lines('C 1, D 1'), create_missing => true); }
step a_open_east { SELECT FROM stock.set_location('east'); }
step a_new_in_east { SELECT outcome FROM stock.create_item('E', 5, location => 'east'); }

session b
step b_same_keys { SELECT order_key, outcome, replayed FROM stock.place_batch(race.orders('k2: B 2', 'k1: A 1')); }
step b_other_keys { SELECT order_key, outcome FROM stock.place_batch(race.orders('k3: B 1', 'k4: A 1', 'k5: A 1')); }
step b_counts { SELECT sku, outcome, available FROM stock.set_on_hand_batch(race.lines('B 5, A 4')); }
step b_new_counts { SELECT sku, outcome, available FROM stock.set_on_hand_batch(race.lines('D 2, C 2'), create_missing => true); }
step b_new_twice { SELECT outcome FROM stock.set_on_hand_batch(race.lines('E 7') || jsonb_build_object('sku', 'E', 'quantity', 9, 'location', 'east'), create_missing => true); }

# A batch that is sent again replays.
permutation a_LEVEL b_LEVEL a_batch b_same_keys a_ENDING b_commit

# Each order is judged by what the other batch and the earlier orders left.
permutation a_LEVEL b_LEVEL a_batch b_other_keys a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_counts b_other_keys a_ENDING b_commit

# While b waits for k1, or for A, it does not hold k2 or B, which it lists
# first.  If it did, a's second call would deadlock.
permutation a_LEVEL b_LEVEL a_order_k1 b_same_keys a_order_k2 a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_order_k1 b_other_keys a_order_k2 a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_order_k1 b_counts a_order_k2 a_ENDING b_commit

# Two counts create the same items.
permutation a_LEVEL b_LEVEL a_new_counts b_new_counts a_ENDING b_commit

# A row without a location turns out to be about the same one as another row.
permutation a_open_east a_rc b_rc a_new_in_east b_new_twice a_ENDING b_commit
