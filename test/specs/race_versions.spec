# Optimistic updates: decrement_cas and expected_version.  A new item has
# version 1.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 10); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_take { SELECT outcome, available FROM stock.decrement('A', 3); }
step a_take_all { SELECT outcome, available FROM stock.decrement('A', 10); }
step a_take_v1 { SELECT outcome, available FROM stock.decrement('A', 3, expected_version => 1); }
step a_lock { SELECT outcome FROM stock.lock_item('A'); }

session b
step b_cas_once { SELECT outcome, available, attempts FROM stock.decrement_cas('A', max_attempts => 1); }
step b_cas { SELECT outcome, available, attempts FROM stock.decrement_cas('A', retry_for => '1 h'); }
step b_take_v1 { SELECT outcome, available FROM stock.decrement('A', 1, expected_version => 1); }
step b_save_v1 { SELECT outcome, available FROM stock.set_available('A', 10, expected_version => 1); }

# A lost swap is "version_conflict", not "insufficient".
permutation a_LEVEL b_LEVEL a_take b_cas_once a_ENDING b_commit

# With attempts to spare, the second one wins.
permutation a_LEVEL b_LEVEL a_take b_cas a_ENDING b_commit

# The second attempt finds that the units are really gone.
permutation a_LEVEL b_LEVEL a_take_all b_cas a_ENDING b_commit

# A lock that changes nothing leaves the version, so the swap stands.
permutation a_LEVEL b_LEVEL a_lock b_cas_once a_ENDING b_commit

# Of two callers that expect one version, only one can commit.
permutation a_LEVEL b_LEVEL a_take_v1 b_take_v1 a_ENDING b_commit

# An admin's form, read before a sale, must not undo it.
permutation a_LEVEL b_LEVEL a_take b_save_v1 a_ENDING b_commit
