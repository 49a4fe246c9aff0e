# Two transitions of one order.  Its units move once.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 5), stock.place_order('o', 'A', 2); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_begin { SELECT outcome, status FROM stock.begin_payment('o', 'pay_1'); }
step a_fail { SELECT outcome, status FROM stock.fail_payment('o', 'pay_1'); }
step a_confirm { SELECT outcome, replayed, status FROM stock.confirm_payment('o', 'pay_1'); }
step a_cancel { SELECT outcome, replayed, status FROM stock.cancel_order('o'); }

session b
step b_begin { SELECT outcome, replayed, status FROM stock.begin_payment('o', 'pay_1'); }
step b_confirm { SELECT outcome, replayed, status FROM stock.confirm_payment('o', 'pay_1'); }
step b_confirm_other { SELECT outcome, replayed, status FROM stock.confirm_payment('o', 'pay_2'); }
step b_cancel { SELECT outcome, replayed, status FROM stock.cancel_order('o'); }

# The webhook and the browser's return confirm the same payment.
permutation a_LEVEL b_LEVEL a_confirm b_confirm a_ENDING b_commit

# Two different payments: the second is owed a refund.
permutation a_LEVEL b_LEVEL a_confirm b_confirm_other a_ENDING b_commit

# Paying against cancelling.
permutation a_LEVEL b_LEVEL a_confirm b_cancel a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_cancel b_confirm a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_begin b_cancel a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_cancel b_begin a_ENDING b_commit

# Two cancels.
permutation a_LEVEL b_LEVEL a_cancel b_cancel a_ENDING b_commit

# A late payment that is delivered twice is owed one refund.
permutation a_cancel a_LEVEL b_LEVEL a_confirm b_confirm a_ENDING b_commit

# A failure that overtakes its own begin_payment.
permutation a_LEVEL b_LEVEL a_fail b_begin a_ENDING b_commit
