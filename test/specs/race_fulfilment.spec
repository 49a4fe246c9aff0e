# Amending, shipping and returning: no unit leaves or comes back twice.

setup { CALL race.reset(); }
setup { DO $$ BEGIN PERFORM stock.create_item('A', 5), stock.place_order('o', 'A', 3); END $$; }
teardown { SELECT * FROM race.state; }

session a
step a_amend { SELECT outcome FROM stock.amend_order('o', race.lines('A 5')); }
step a_confirm { SELECT outcome FROM stock.confirm_payment('o', 'pay'); }
step a_ship { SELECT outcome FROM stock.ship('o', race.lines('A 2'), 'parcel_1'); }
step a_return { SELECT outcome FROM stock.return_lines('o', true, race.lines('A 2'), 'return_1'); }

session b
step b_order { SELECT outcome FROM stock.place_order('second', 'A', 2); }
step b_confirm { SELECT outcome FROM stock.confirm_payment('o', 'pay'); }
step b_cancel { SELECT outcome FROM stock.cancel_order('o'); }
step b_ship_again { SELECT outcome, replayed FROM stock.ship('o', race.lines('A 2'), 'parcel_1'); }
step b_ship_more { SELECT outcome, replayed FROM stock.ship('o', race.lines('A 2'), 'parcel_2'); }
step b_cancel_rest { SELECT outcome FROM stock.cancel_lines('o'); }
step b_return { SELECT outcome FROM stock.return_lines('o', true, race.lines('A 1'), 'return_2'); }

# An amendment and a new order want the last units.
permutation a_LEVEL b_LEVEL a_amend b_order a_ENDING b_commit

# Whoever waited for an amendment moves the amended lines.
permutation a_LEVEL b_LEVEL a_amend b_confirm a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_amend b_cancel a_ENDING b_commit

# The same parcel twice, and two parcels that together exceed the order.
permutation a_confirm a_LEVEL b_LEVEL a_ship b_ship_again a_ENDING b_commit
permutation a_confirm a_LEVEL b_LEVEL a_ship b_ship_more a_ENDING b_commit

# Only what was not shipped goes back on sale.
permutation a_confirm a_LEVEL b_LEVEL a_ship b_cancel_rest a_ENDING b_commit

# Two returns that together exceed what was shipped.
permutation a_confirm a_ship a_LEVEL b_LEVEL a_return b_return a_ENDING b_commit
