# Carts that share items.  Items are locked in the order of their creation,
# whatever the order of the lines or of the SKUs: "old" before "new".

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('old', 5), stock.create_item('new', 2); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_cart { SELECT outcome FROM stock.place_cart('first', race.lines('old 1, new 1')); }
step a_take_old { SELECT outcome FROM stock.decrement('old'); }
step a_take_new { SELECT outcome FROM stock.decrement('new'); }
step a_take_all_new { SELECT outcome FROM stock.decrement('new', 2); }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_commit { COMMIT; }
step b_cart { SELECT outcome, detail FROM stock.place_cart('second', race.lines('new 1, old 1')); }
step b_amend { SELECT outcome FROM stock.amend_order('second', race.lines('new 2, old 2')); }
step b_cancel { SELECT outcome FROM stock.cancel_order('second'); }

# Opposite carts.
permutation a_rc b_rc a_cart b_cart a_commit b_commit
permutation a_rc b_rc a_cart b_cart a_rollback b_commit
permutation a_rr b_rr a_cart b_cart a_commit b_commit
permutation a_rr b_rr a_cart b_cart a_rollback b_commit
permutation a_ser b_ser a_cart b_cart a_commit b_commit
permutation a_ser b_ser a_cart b_cart a_rollback b_commit

# While b waits for "old" it does not hold "new", its first line.  If it did,
# a's second call would deadlock.
permutation a_rc b_rc a_take_old b_cart a_take_new a_commit b_commit
permutation a_rc b_rc a_take_old b_cart a_take_new a_rollback b_commit
permutation a_rr b_rr a_take_old b_cart a_take_new a_commit b_commit
permutation a_rr b_rr a_take_old b_cart a_take_new a_rollback b_commit
permutation a_ser b_ser a_take_old b_cart a_take_new a_commit b_commit
permutation a_ser b_ser a_take_old b_cart a_take_new a_rollback b_commit
permutation b_cart a_rc b_rc a_take_old b_amend a_take_new a_commit b_commit
permutation b_cart a_rc b_rc a_take_old b_amend a_take_new a_rollback b_commit
permutation b_cart a_rr b_rr a_take_old b_amend a_take_new a_commit b_commit
permutation b_cart a_rr b_rr a_take_old b_amend a_take_new a_rollback b_commit
permutation b_cart a_ser b_ser a_take_old b_amend a_take_new a_commit b_commit
permutation b_cart a_ser b_ser a_take_old b_amend a_take_new a_rollback b_commit
permutation b_cart a_rc b_rc a_take_old b_cancel a_take_new a_commit b_commit
permutation b_cart a_rc b_rc a_take_old b_cancel a_take_new a_rollback b_commit
permutation b_cart a_rr b_rr a_take_old b_cancel a_take_new a_commit b_commit
permutation b_cart a_rr b_rr a_take_old b_cancel a_take_new a_rollback b_commit
permutation b_cart a_ser b_ser a_take_old b_cancel a_take_new a_commit b_commit
permutation b_cart a_ser b_ser a_take_old b_cancel a_take_new a_rollback b_commit

# All or nothing: a cart that loses "new" while it waits keeps none of "old".
permutation a_rc b_rc a_take_all_new b_cart a_commit b_commit
permutation a_rc b_rc a_take_all_new b_cart a_rollback b_commit
permutation a_rr b_rr a_take_all_new b_cart a_commit b_commit
permutation a_rr b_rr a_take_all_new b_cart a_rollback b_commit
permutation a_ser b_ser a_take_all_new b_cart a_commit b_commit
permutation a_ser b_ser a_take_all_new b_cart a_rollback b_commit
