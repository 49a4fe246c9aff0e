# Two buyers and the last units of an item that is one row.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 100); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_take_20 { SELECT outcome, available FROM stock.decrement('A', 20); }
step a_take_all { SELECT outcome, available FROM stock.decrement('A', 100); }
step a_order_all { SELECT outcome FROM stock.place_order('first', 'A', 100); }
step a_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step a_restock { SELECT outcome, available FROM stock.increment('A', 1); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }

session b
step b_look { SELECT stock.available('A'); }
step b_take_30 { SELECT outcome, available FROM stock.decrement('A', 30); }
step b_take_80 { SELECT outcome, available FROM stock.decrement('A', 80); }
step b_take_101 { SELECT outcome, available FROM stock.decrement('A', 101); }
step b_order { SELECT outcome, detail FROM stock.place_order('second', 'A', 1); }
step b_impatient { SET LOCAL lock_timeout = '10ms'; }

# No update is lost: 100 - 20 - 30 leaves 50.
permutation a_LEVEL b_LEVEL a_take_20 b_take_30 a_ENDING b_commit

# The exact remainder can be taken.
permutation a_LEVEL b_LEVEL a_take_20 b_take_80 a_ENDING b_commit

# The last units are held by an open transaction.  b waits, and is refused
# only if a commits.
permutation a_LEVEL b_LEVEL a_order_all b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_take_all b_take_30 a_ENDING b_commit

# More than the committed units is refused at once, whoever holds the item.
permutation a_LEVEL b_LEVEL a_take_20 b_take_101 a_ENDING b_commit

# Units on their way back do not exist yet.
permutation a_order_all a_LEVEL b_LEVEL a_cancel b_order a_ENDING b_commit

# Units that came in after b's snapshot do: b must not hear "insufficient".
permutation a_LEVEL b_LEVEL b_look a_restock a_ENDING b_take_101 b_commit
permutation a_order_all a_LEVEL b_LEVEL b_look a_cancel a_ENDING b_order b_commit

# Units that left after b's snapshot cannot be sold again.
permutation a_LEVEL b_LEVEL b_look a_order_all a_ENDING b_order b_commit

# Rolling back to a savepoint frees the units while a is still open.
permutation a_LEVEL b_LEVEL a_savepoint a_order_all b_order a_undo a_commit b_commit

# The wait is an ordinary lock wait, which lock_timeout ends.
permutation a_rc b_rc a_order_all b_impatient b_order(*) b_commit a_commit
