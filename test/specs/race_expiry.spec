# expire_orders against other calls.  The orders "o" (for A) and "other" (for
# B) are both overdue.  Expiry never waits: it skips what is locked.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 5), stock.create_item('B', 5);
        PERFORM stock.place_order('o', 'A', 2, ttl => '1 ms');
        PERFORM stock.place_order('other', 'B', 1, ttl => '1 ms');
        PERFORM pg_sleep(0.002);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_expire { SELECT stock.expire_orders(); }
step a_cancel { SELECT outcome, replayed FROM stock.cancel_order('o', 'buyer'); }
step a_confirm { SELECT outcome, status FROM stock.confirm_payment('o', 'pay'); }
step a_lock { SELECT outcome FROM stock.lock_item('A'); }

session b
step b_look { SELECT status FROM stock.orders WHERE order_key = 'o'; }
step b_expire { SELECT stock.expire_orders(); }
step b_cancel { SELECT outcome, replayed FROM stock.cancel_order('o', 'buyer'); }
step b_confirm { SELECT outcome, status FROM stock.confirm_payment('o', 'pay'); }
step b_begin { SELECT outcome, status FROM stock.begin_payment('o', 'pay'); }

# The buyer and expiry both cancel: the units come back once.
permutation a_LEVEL b_LEVEL a_cancel b_expire a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_expire b_cancel a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_expire b_begin a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_expire b_expire a_ENDING b_commit

# Paid at the deadline: the order keeps its units or the payment is refunded.
permutation a_LEVEL b_LEVEL a_confirm b_expire a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_expire b_confirm a_ENDING b_commit

# An order that was paid after the snapshot was taken is not expired.
permutation a_LEVEL b_LEVEL b_look a_confirm a_ENDING b_expire b_commit

# An order whose item is locked is left for the next call.
permutation a_LEVEL b_LEVEL a_lock b_expire a_ENDING b_expire b_commit
