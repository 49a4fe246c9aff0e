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
step a_order_1 { SELECT outcome FROM stock.place_order('first', 'A', 1); }
step a_order_20 { SELECT outcome FROM stock.place_order('first', 'A', 20); }
step a_order_32 { SELECT outcome FROM stock.place_order('first', 'A', 32); }

session b
step b_order_1 { SELECT outcome, detail FROM stock.place_order('second', 'A', 1); }
step b_order_20 { SELECT outcome, detail FROM stock.place_order('second', 'A', 20); }
step b_order_31 { SELECT outcome, detail FROM stock.place_order('second', 'A', 31); }
step b_order_32 { SELECT outcome, detail FROM stock.place_order('second', 'A', 32); }

# Small orders do not wait for each other.
permutation a_rc b_rc a_order_1 b_order_1 a_ENDING b_commit

# b needs the one unit that is left in the bucket that a holds.
permutation a_LEVEL b_LEVEL a_order_1 b_order_31 a_ENDING b_commit

# b needs a's unit too.
permutation a_LEVEL b_LEVEL a_order_1 b_order_32 a_ENDING b_commit

# a has gathered everything.
permutation a_LEVEL b_LEVEL a_order_32 b_order_1 a_ENDING b_commit

# Two gatherers, and units for only one.
permutation a_LEVEL b_LEVEL a_order_20 b_order_20 a_ENDING b_commit
