# An item whose 32 units a sale has spread over 16 buckets.  An order for more
# than two units has to gather them.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 32);
        PERFORM stock.set_sale('split', ARRAY['A'], exclusive => false);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_order_1 { SELECT outcome FROM stock.place_order('first', 'A', 1); }
step a_order_20 { SELECT outcome FROM stock.place_order('first', 'A', 20); }
step a_order_32 { SELECT outcome FROM stock.place_order('first', 'A', 32); }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_commit { COMMIT; }
step b_order_1 { SELECT outcome, detail FROM stock.place_order('second', 'A', 1); }
step b_order_20 { SELECT outcome, detail FROM stock.place_order('second', 'A', 20); }
step b_order_31 { SELECT outcome, detail FROM stock.place_order('second', 'A', 31); }
step b_order_32 { SELECT outcome, detail FROM stock.place_order('second', 'A', 32); }

# Small orders do not wait for each other.
permutation a_rc b_rc a_order_1 b_order_1 a_commit b_commit
permutation a_rc b_rc a_order_1 b_order_1 a_rollback b_commit

# b needs the one unit that is left in the bucket that a holds.
permutation a_rc b_rc a_order_1 b_order_31 a_commit b_commit
permutation a_rc b_rc a_order_1 b_order_31 a_rollback b_commit
permutation a_rr b_rr a_order_1 b_order_31 a_commit b_commit
permutation a_rr b_rr a_order_1 b_order_31 a_rollback b_commit
permutation a_ser b_ser a_order_1 b_order_31 a_commit b_commit
permutation a_ser b_ser a_order_1 b_order_31 a_rollback b_commit

# b needs a's unit too.
permutation a_rc b_rc a_order_1 b_order_32 a_commit b_commit
permutation a_rc b_rc a_order_1 b_order_32 a_rollback b_commit
permutation a_rr b_rr a_order_1 b_order_32 a_commit b_commit
permutation a_rr b_rr a_order_1 b_order_32 a_rollback b_commit
permutation a_ser b_ser a_order_1 b_order_32 a_commit b_commit
permutation a_ser b_ser a_order_1 b_order_32 a_rollback b_commit

# a has gathered everything.
permutation a_rc b_rc a_order_32 b_order_1 a_commit b_commit
permutation a_rc b_rc a_order_32 b_order_1 a_rollback b_commit
permutation a_rr b_rr a_order_32 b_order_1 a_commit b_commit
permutation a_rr b_rr a_order_32 b_order_1 a_rollback b_commit
permutation a_ser b_ser a_order_32 b_order_1 a_commit b_commit
permutation a_ser b_ser a_order_32 b_order_1 a_rollback b_commit

# Two gatherers, and units for only one.
permutation a_rc b_rc a_order_20 b_order_20 a_commit b_commit
permutation a_rc b_rc a_order_20 b_order_20 a_rollback b_commit
permutation a_rr b_rr a_order_20 b_order_20 a_commit b_commit
permutation a_rr b_rr a_order_20 b_order_20 a_rollback b_commit
permutation a_ser b_ser a_order_20 b_order_20 a_commit b_commit
permutation a_ser b_ser a_order_20 b_order_20 a_rollback b_commit
