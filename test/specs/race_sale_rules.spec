# Rules that change while an order is on its way.  An order that waited for
# the change is judged by the new rules.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 100), stock.create_item('B', 100);
        PERFORM stock.set_sale('drop', ARRAY['A'], quantity => 50);
    END $$;
}
teardown { SELECT * FROM race.state; }

session a
step a_end { SELECT outcome FROM stock.end_sale('drop'); }
step a_lower_quota { SELECT outcome FROM stock.set_sale('drop', quantity => 2); }
step a_cap_buyers { SELECT outcome FROM stock.set_sale('drop', per_buyer => 1); }
step a_require_tag { SELECT outcome FROM stock.set_sale('drop', required_tags => ARRAY['member']); }
step a_new_sale { SELECT outcome FROM stock.set_sale('new', ARRAY['B'], quantity => 7); }
step a_block { SELECT outcome FROM stock.block('bob'); }
step a_order { SELECT outcome FROM stock.place_order('first', 'A', 2, 'ann', sale_key => 'drop'); }

session b
step b_look { SELECT phase, remaining FROM stock.sale_status('drop'); }
step b_order { SELECT outcome FROM stock.place_order('second', 'A', 3, 'bob', sale_key => 'drop'); }
step b_order_outside { SELECT outcome FROM stock.place_order('second', 'B'); }
step b_set_quota { SELECT outcome FROM stock.set_sale('drop', quantity => 5); }
step b_new_sale { SELECT outcome FROM stock.set_sale('new', ARRAY['B'], per_buyer => 1); }
step b_rules { SELECT sale_key, quantity, per_buyer FROM stock.sales ORDER BY 1; }

permutation a_LEVEL b_LEVEL a_end b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_lower_quota b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_cap_buyers b_order a_ENDING b_commit
permutation a_LEVEL b_LEVEL a_require_tag b_order a_ENDING b_commit

# An exclusive sale opens under an ordinary order.
permutation a_LEVEL b_LEVEL a_new_sale b_order_outside a_ENDING b_commit

# An old snapshot does not get around a new rule.
permutation a_LEVEL b_LEVEL b_look a_end a_ENDING b_order b_commit
permutation a_LEVEL b_LEVEL b_look a_block a_ENDING b_order b_commit

# A new quota counts the order that was in flight.
permutation a_LEVEL b_LEVEL a_order b_set_quota a_ENDING b_commit b_look

# Two admins change, or create, one sale: neither change is lost.
permutation a_LEVEL b_LEVEL a_cap_buyers b_set_quota a_ENDING b_commit b_rules
permutation a_LEVEL b_LEVEL a_new_sale b_new_sale a_ENDING b_commit b_rules
