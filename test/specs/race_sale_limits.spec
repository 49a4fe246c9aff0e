# A sale's quota (3), per_buyer (2) and max_per_address (1).  The two orders
# are for different items, so only the sale's counts bring them together.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 100), stock.create_item('B', 100);
        PERFORM stock.set_sale('drop', ARRAY['A', 'B'], quantity => 3, per_buyer => 2);
        PERFORM stock.set_sale('homes', ARRAY['A', 'B'], max_per_address => 1);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_ann_1 { SELECT outcome FROM stock.place_order('earlier', 'A', 1, 'ann', sale_key => 'drop'); }
step a_ann_1_more { SELECT outcome FROM stock.place_order('first', 'A', 1, 'ann', sale_key => 'drop'); }
step a_ann_2 { SELECT outcome FROM stock.place_order('first', 'A', 2, 'ann', sale_key => 'drop'); }
step a_cancel { SELECT outcome FROM stock.cancel_order('first'); }
step a_home { SELECT outcome, detail FROM stock.place_order('first', 'A', 1, 'ann', sale_key => 'homes', context => jsonb_build_object('address', '1 High St')); }
step a_reject { SELECT outcome, status FROM stock.review_order('second', false); }

session b
step b_look { SELECT remaining FROM stock.sale_status('drop'); }
step b_ann_1 { SELECT outcome FROM stock.place_order('second', 'B', 1, 'ann', sale_key => 'drop'); }
step b_bob_2 { SELECT outcome FROM stock.place_order('second', 'B', 2, 'bob', sale_key => 'drop'); }
step b_home { SELECT outcome, detail FROM stock.place_order('second', 'B', 1, 'bob', sale_key => 'homes', context => jsonb_build_object('address', '1  HIGH st')); }
step b_approve { SELECT outcome, status FROM stock.review_order('second', true); }
step b_confirm { SELECT outcome, status FROM stock.confirm_payment('second', 'pay'); }

# The last of the quota.
permutation a_LEVEL b_LEVEL a_ann_2 b_bob_2 a_ENDING b_commit

# One buyer with two keys: as a newcomer, and with a count that exists already.
permutation a_LEVEL b_LEVEL a_ann_2 b_ann_1 a_ENDING b_commit
permutation a_ann_1 a_LEVEL b_LEVEL a_ann_1_more b_ann_1 a_ENDING b_commit

# A cancel after b's snapshot frees the quota and the buyer's allowance, so b
# must not be refused.
permutation a_ann_2 a_LEVEL b_LEVEL b_look a_cancel a_ENDING b_bob_2 b_commit
permutation a_ann_2 a_LEVEL b_LEVEL b_look a_cancel a_ENDING b_ann_1 b_commit

# Two orders for one address: the second is reviewed only if the first stands.
permutation a_LEVEL b_LEVEL a_home b_home a_ENDING b_commit

# Rejecting an order in review, against approving it and against paying it.
permutation a_home b_home a_LEVEL b_LEVEL a_reject b_approve a_ENDING b_commit
permutation a_home b_home a_LEVEL b_LEVEL a_reject b_confirm a_ENDING b_commit
