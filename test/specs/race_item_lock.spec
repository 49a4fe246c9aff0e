# lock_item and archive_item, on an item that a sale has split into buckets:
# both must exclude the writers of every bucket.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 65), stock.place_order('old', 'A');
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_lock { SELECT outcome, available FROM stock.lock_item('A'); }
step a_order { SELECT outcome FROM stock.place_order('first', 'A'); }
step a_take_all { SELECT outcome, available FROM stock.decrement('A', 64); }
step a_archive { SELECT outcome FROM stock.archive_item('A'); }

session b
step b_look { SELECT stock.available('A'); }
step b_lock { SELECT outcome, available FROM stock.lock_item('A'); }
step b_order { SELECT outcome FROM stock.place_order('second', 'A'); }
step b_take { SELECT outcome FROM stock.decrement('A'); }
step b_cancel { SELECT outcome FROM stock.cancel_order('old'); }
step b_confirm { SELECT outcome FROM stock.confirm_payment('old', 'pay'); }
step b_archive { SELECT outcome, available FROM stock.archive_item('A'); }

# Readers pass the lock and buyers wait.  The holder can use what it read.
permutation a_LEVEL b_LEVEL a_lock b_look b_order a_take_all a_ENDING b_commit

# Units on their way back wait as well, and so does a second lock.
permutation a_LEVEL b_LEVEL a_lock b_cancel a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_lock b_lock a_ENDING b_commit

# The lock waits for a buyer of any bucket, and reports what that one left.
permutation a_LEVEL b_LEVEL a_order b_lock a_ENDING b_commit

# A buyer who waited for the archiving hears of it.
permutation a_LEVEL b_LEVEL a_archive b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_archive b_take a_ENDING b_commit

# So does one whose snapshot is older.
permutation a_LEVEL b_LEVEL b_look a_archive a_ENDING b_order b_commit

# Archiving waits for an order in flight, and lets an open order finish.
permutation a_LEVEL b_LEVEL a_order b_archive a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_archive b_confirm a_ENDING b_commit
