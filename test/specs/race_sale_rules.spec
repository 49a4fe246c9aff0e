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
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_end { SELECT outcome FROM stock.end_sale('drop'); }
step a_lower_quota { SELECT outcome FROM stock.set_sale('drop', quantity => 2); }
step a_cap_buyers { SELECT outcome FROM stock.set_sale('drop', per_buyer => 1); }
step a_require_tag { SELECT outcome FROM stock.set_sale('drop', required_tags => ARRAY['member']); }
step a_new_sale { SELECT outcome FROM stock.set_sale('new', ARRAY['B'], quantity => 7); }
step a_block { SELECT outcome FROM stock.block('bob'); }
step a_order { SELECT outcome FROM stock.place_order('first', 'A', 2, 'ann', sale_key => 'drop'); }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_commit { COMMIT; }
step b_look { SELECT phase, remaining FROM stock.sale_status('drop'); }
step b_order { SELECT outcome FROM stock.place_order('second', 'A', 3, 'bob', sale_key => 'drop'); }
step b_order_outside { SELECT outcome FROM stock.place_order('second', 'B'); }
step b_set_quota { SELECT outcome FROM stock.set_sale('drop', quantity => 5); }
step b_new_sale { SELECT outcome FROM stock.set_sale('new', ARRAY['B'], per_buyer => 1); }
step b_rules { SELECT sale_key, quantity, per_buyer FROM stock.sales ORDER BY 1; }

permutation a_rc b_rc a_end b_order a_commit b_commit
permutation a_rc b_rc a_end b_order a_rollback b_commit
permutation a_rr b_rr a_end b_order a_commit b_commit
permutation a_rr b_rr a_end b_order a_rollback b_commit
permutation a_ser b_ser a_end b_order a_commit b_commit
permutation a_ser b_ser a_end b_order a_rollback b_commit
permutation a_rc b_rc a_lower_quota b_order a_commit b_commit
permutation a_rc b_rc a_lower_quota b_order a_rollback b_commit
permutation a_rr b_rr a_lower_quota b_order a_commit b_commit
permutation a_rr b_rr a_lower_quota b_order a_rollback b_commit
permutation a_ser b_ser a_lower_quota b_order a_commit b_commit
permutation a_ser b_ser a_lower_quota b_order a_rollback b_commit
permutation a_rc b_rc a_cap_buyers b_order a_commit b_commit
permutation a_rc b_rc a_cap_buyers b_order a_rollback b_commit
permutation a_rr b_rr a_cap_buyers b_order a_commit b_commit
permutation a_rr b_rr a_cap_buyers b_order a_rollback b_commit
permutation a_ser b_ser a_cap_buyers b_order a_commit b_commit
permutation a_ser b_ser a_cap_buyers b_order a_rollback b_commit
permutation a_rc b_rc a_require_tag b_order a_commit b_commit
permutation a_rc b_rc a_require_tag b_order a_rollback b_commit
permutation a_rr b_rr a_require_tag b_order a_commit b_commit
permutation a_rr b_rr a_require_tag b_order a_rollback b_commit
permutation a_ser b_ser a_require_tag b_order a_commit b_commit
permutation a_ser b_ser a_require_tag b_order a_rollback b_commit

# An exclusive sale opens under an ordinary order.
permutation a_rc b_rc a_new_sale b_order_outside a_commit b_commit
permutation a_rc b_rc a_new_sale b_order_outside a_rollback b_commit
permutation a_rr b_rr a_new_sale b_order_outside a_commit b_commit
permutation a_rr b_rr a_new_sale b_order_outside a_rollback b_commit
permutation a_ser b_ser a_new_sale b_order_outside a_commit b_commit
permutation a_ser b_ser a_new_sale b_order_outside a_rollback b_commit

# An old snapshot does not get around a new rule.
permutation a_rc b_rc b_look a_end a_commit b_order b_commit
permutation a_rc b_rc b_look a_end a_rollback b_order b_commit
permutation a_rr b_rr b_look a_end a_commit b_order b_commit
permutation a_rr b_rr b_look a_end a_rollback b_order b_commit
permutation a_ser b_ser b_look a_end a_commit b_order b_commit
permutation a_ser b_ser b_look a_end a_rollback b_order b_commit
permutation a_rc b_rc b_look a_block a_commit b_order b_commit
permutation a_rc b_rc b_look a_block a_rollback b_order b_commit
permutation a_rr b_rr b_look a_block a_commit b_order b_commit
permutation a_rr b_rr b_look a_block a_rollback b_order b_commit
permutation a_ser b_ser b_look a_block a_commit b_order b_commit
permutation a_ser b_ser b_look a_block a_rollback b_order b_commit

# A new quota counts the order that was in flight.
permutation a_rc b_rc a_order b_set_quota a_commit b_commit b_look
permutation a_rc b_rc a_order b_set_quota a_rollback b_commit b_look
permutation a_rr b_rr a_order b_set_quota a_commit b_commit b_look
permutation a_rr b_rr a_order b_set_quota a_rollback b_commit b_look
permutation a_ser b_ser a_order b_set_quota a_commit b_commit b_look
permutation a_ser b_ser a_order b_set_quota a_rollback b_commit b_look

# Two admins change, or create, one sale: neither change is lost.
permutation a_rc b_rc a_cap_buyers b_set_quota a_commit b_commit b_rules
permutation a_rc b_rc a_cap_buyers b_set_quota a_rollback b_commit b_rules
permutation a_rr b_rr a_cap_buyers b_set_quota a_commit b_commit b_rules
permutation a_rr b_rr a_cap_buyers b_set_quota a_rollback b_commit b_rules
permutation a_ser b_ser a_cap_buyers b_set_quota a_commit b_commit b_rules
permutation a_ser b_ser a_cap_buyers b_set_quota a_rollback b_commit b_rules
permutation a_rc b_rc a_new_sale b_new_sale a_commit b_commit b_rules
permutation a_rc b_rc a_new_sale b_new_sale a_rollback b_commit b_rules
permutation a_rr b_rr a_new_sale b_new_sale a_commit b_commit b_rules
permutation a_rr b_rr a_new_sale b_new_sale a_rollback b_commit b_rules
permutation a_ser b_ser a_new_sale b_new_sale a_commit b_commit b_rules
permutation a_ser b_ser a_new_sale b_new_sale a_rollback b_commit b_rules
