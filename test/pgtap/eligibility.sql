-- Sale rules that depend on what is known of the buyer.
\ir lib/begin.psql

CALL given($$create_item('A', 1000)$$);

-- Tries an order in a new sale that has these rules.  "fact" is the one that refuses it, or NULL.
CREATE FUNCTION check_rules(rules text, buyer text, context jsonb, fact text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text := md5(concat(rules, buyer, context));
    call text := format($c$place_order(%1$L, 'A', 1, %2$L, sale_key => %1$L, context => %3$L) /* %4$s */$c$,
                        key, buyer, context, rules);
BEGIN
    CALL given(format($c$set_sale(%L, '{A}', %s)$c$, key, rules));
    RETURN CASE WHEN fact IS NULL THEN accepts(call)
                ELSE refuses(call, 'not_eligible', jsonb_build_object('detail.fact', fact)) END;
END $$;

SELECT check_rules(rules, buyer, context::jsonb, fact) FROM (VALUES
    ('quantity => 5', NULL, NULL, NULL),
    ('address_window => ''1 h''', NULL, NULL, NULL),
    ('per_buyer => 5', NULL, NULL, 'buyer'),
    ('per_buyer => 5', 'ann', NULL, NULL),
    ('buyer_rate => 5', NULL, '{"ip": "192.0.2.1"}', 'buyer'),
    ('buyer_rate => 5', 'ann', NULL, NULL),
    ('ip_rate => 5', 'ann', NULL, 'ip'),
    ('ip_rate => 5', 'ann', '{"ip": null}', 'ip'),
    ('ip_rate => 5', NULL, '{"ip": "192.0.2.1"}', NULL),
    ('max_per_address => 1', 'ann', '{}', 'address'),
    ('max_per_address => 1', NULL, '{"address": "1 High St"}', NULL),

    ($$required_tags => '{captcha, member}'$$, 'ann', NULL, 'tags'),
    ($$required_tags => '{captcha, member}'$$, 'ann', '{"tags": []}', 'tags'),
    ($$required_tags => '{captcha, member}'$$, 'ann', '{"tags": ["member"]}', 'tags'),
    ($$required_tags => '{captcha, member}'$$, 'ann', '{"tags": ["captcha", "captcha"]}', 'tags'),
    ($$required_tags => '{captcha, member}'$$, 'ann', '{"tags": ["captcha", "Member"]}', 'tags'),
    ($$required_tags => '{captcha, member}'$$, 'ann', '{"tags": ["captcha", "members"]}', 'tags'),
    ($$required_tags => '{captcha, member}'$$, NULL, '{"tags": ["member", "vip", "captcha"]}', NULL),
    ($$required_tags => '{}'$$, NULL, NULL, NULL),

    ($$min_account_age => '7 days'$$, 'ann', NULL, 'registered_at'),
    ($$min_account_age => '7 days'$$, 'ann', json_build_object('registered_at', now() - interval '167 h')::text, 'registered_at'),
    ($$min_account_age => '7 days'$$, 'ann', json_build_object('registered_at', now() + interval '8 days')::text, 'registered_at'),
    ($$min_account_age => '7 days'$$, 'ann', json_build_object('registered_at', now() - interval '7 days')::text, NULL),
    ($$min_account_age => '2 years'$$, 'ann', '{"registered_at": "2001-02-03"}', NULL),

    ('min_spend => 19.99', 'ann', NULL, 'spend'),
    ('min_spend => 19.99', 'ann', '{"spend": 19.989999999999999999999}', 'spend'),
    ('min_spend => 19.99', 'ann', '{"spend": 19.990}', NULL),
    ('min_spend => 19.99', 'ann', '{"spend": 1e30}', NULL),
    ('min_spend => 0', 'ann', NULL, 'spend'),
    ('min_spend => 0', 'ann', '{"spend": 0}', NULL),

    -- Every rule must hold.
    ($$required_tags => '{member}', min_spend => 5$$, 'ann', '{"tags": ["member"], "spend": 4}', 'spend'),
    ($$required_tags => '{member}', min_spend => 5$$, 'ann', '{"spend": 5}', 'tags'),
    ($$required_tags => '{member}', min_spend => 5$$, 'ann', '{"tags": ["member"], "spend": 5}', NULL)
) AS cases (rules, buyer, context, fact);

\ir lib/end.psql
