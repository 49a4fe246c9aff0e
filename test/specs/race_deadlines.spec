# The clock is read after a wait, not before it.  On a slow machine a deadline
# may pass before b starts to wait, which gives the same output.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 5); END $$; }
teardown { SELECT * FROM stock.audit(); }

session a
step a_begin { BEGIN; }
step a_order_briefly { SELECT outcome FROM stock.place_order('o', 'A', ttl => '100 ms'); }
step a_cancel { SELECT outcome FROM stock.cancel_order('o'); }
step a_lock { SELECT outcome FROM stock.lock_item('A'); }
step a_sleep { DO $$ BEGIN PERFORM pg_sleep(0.1); END $$; }

session b
step b_begin { SELECT outcome, status FROM stock.begin_payment('o', 'pay'); }
step b_extend { SELECT outcome, status FROM stock.extend_order('o', '1 h'); }
step b_order { SELECT outcome, expires_at >= now() + '1 h 100 ms' AS full_ttl FROM stock.place_order('o', 'A', ttl => '1 h'); }

# The order falls due while b waits for it.
permutation a_order_briefly a_begin b_LEVEL a_cancel b_begin a_sleep a_rollback b_commit
permutation a_order_briefly a_begin b_LEVEL a_cancel b_extend a_sleep a_rollback b_commit

# The time spent waiting for the item is not taken off the order's ttl.
permutation a_begin b_LEVEL a_lock b_order a_sleep a_rollback b_commit
