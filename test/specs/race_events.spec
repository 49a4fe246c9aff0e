# Takers of one subscriber's events.  Three are waiting.  No order is promised,
# so the takers show only how many they got.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 5), stock.subscribe('mailer');
        PERFORM stock.place_order('o' || n, 'A') FROM generate_series(1, 3) n;
    END $$;
}
teardown { SELECT subscriber, backlog FROM stock.subscribers; }

session a
step a_take_2 { SELECT count(*) FROM stock.take_events('mailer', 2); }
step a_order { SELECT outcome FROM stock.place_order('o4', 'A'); }
step a_subscribe { SELECT outcome, replayed FROM stock.subscribe('other'); }

session b
step b_look { SELECT stock.available('A'); }
step b_take { SELECT count(*) FROM stock.take_events('mailer'); }
step b_subscribe { SELECT outcome, replayed FROM stock.subscribe('other'); }
step b_unsubscribe { SELECT outcome FROM stock.unsubscribe('mailer'); }

# b skips what a has taken, and gets it after all if a rolls back.
permutation a_LEVEL b_LEVEL a_take_2 b_take a_ENDING b_take b_commit

# An old snapshot does not deliver an event a second time.
permutation a_LEVEL b_LEVEL b_look a_take_2 a_ENDING b_take b_commit

# An event is there only once its cause has committed.
permutation a_LEVEL b_LEVEL a_order b_take a_ENDING b_take b_commit

# Two subscriptions under one name.
permutation a_LEVEL b_LEVEL a_subscribe b_subscribe a_ENDING b_commit

# Unsubscribing while events are being taken.
permutation a_LEVEL b_LEVEL a_take_2 b_unsubscribe a_ENDING b_commit
