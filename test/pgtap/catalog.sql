-- What the extension puts in the catalog.
\ir lib/begin.psql

CREATE VIEW function AS
SELECT * FROM pg_proc WHERE pronamespace = 'stock'::regnamespace AND prorettype <> 'internal'::regtype;
CREATE VIEW relation AS SELECT * FROM pg_class WHERE relnamespace = 'stock'::regnamespace;
CREATE VIEW member AS
SELECT classid, objid, (pg_identify_object(classid, objid, 0)).*
FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'stock');

-- Applications call these by position and by name.  The parameter shop follows those listed here.
CREATE TABLE signature (name name, parameters text, result text);
INSERT INTO signature VALUES
    ('create_item', 'sku text, quantity bigint = 0', 'change'),
    ('decrement', 'sku text, quantity bigint = 1, idempotency_key text?, expected_version bigint?, reason text?', 'change'),
    ('decrement_cas', 'sku text, quantity bigint = 1, idempotency_key text?, max_attempts integer = 5,
                       retry_for interval = 00:00:05, reason text?', 'change'),
    ('increment', 'sku text, quantity bigint, idempotency_key text?, expected_version bigint?, reason text?', 'change'),
    ('set_available', 'sku text, quantity bigint, idempotency_key text?, expected_version bigint?, reason text?', 'change'),
    ('set_on_hand', 'sku text, quantity bigint, idempotency_key text?, expected_version bigint?, reason text?,
                     counted_at timestamptz?', 'change'),
    ('set_on_hand_batch', 'counts jsonb, counted_at timestamptz?, create_missing boolean = false',
     'TABLE(sku text, ok boolean, outcome text, available bigint, detail jsonb)'),
    ('lock_item', 'sku text', 'change'),
    ('archive_item', 'sku text, archived boolean = true', 'change'),
    ('available', 'sku text', 'bigint'),
    ('place_order', 'order_key text, sku text, quantity bigint = 1, buyer text?, ttl interval?, sale_key text?, context jsonb?',
     'receipt'),
    ('place_cart', 'order_key text, lines jsonb, buyer text?, ttl interval?, sale_key text?, context jsonb?', 'receipt'),
    ('place_batch', 'orders jsonb', 'receipt'),
    ('begin_payment', 'order_key text, payment_ref text?, pay_within interval?', 'receipt'),
    ('fail_payment', 'order_key text, payment_ref text?', 'receipt'),
    ('confirm_payment', 'order_key text, payment_ref text', 'receipt'),
    ('cancel_order', 'order_key text, reason text?, force boolean = false', 'receipt'),
    ('extend_order', 'order_key text, ttl interval', 'receipt'),
    ('amend_order', 'order_key text, lines jsonb, idempotency_key text?', 'receipt'),
    ('ship', 'order_key text, lines jsonb?, idempotency_key text?', 'receipt'),
    ('cancel_lines', 'order_key text, lines jsonb?, idempotency_key text?', 'receipt'),
    ('return_lines', 'order_key text, restock boolean, lines jsonb?, idempotency_key text?', 'receipt'),
    ('resolve_payment', 'order_key text, payment_ref text', 'receipt'),
    ('set_sale', 'sale_key text, skus text[]?, quantity bigint?, starts_at timestamptz?, ends_at timestamptz?,
                  per_buyer bigint?, ttl interval?, exclusive boolean?, required_tags text[]?, min_account_age interval?,
                  min_spend numeric?, max_per_address integer?, address_window interval?, buyer_rate float8?,
                  ip_rate float8?, unset text[]?', 'change'),
    ('end_sale', 'sale_key text', 'change'),
    ('sale_status', 'sale_key text', 'TABLE(phase text, server_time timestamptz, starts_at timestamptz, ends_at timestamptz,
                                      starts_in interval, remaining bigint)'),
    ('block', 'buyer text?, network inet?, until timestamptz?, reason text?', 'change'),
    ('unblock', 'buyer text?, network inet?', 'change'),
    ('review_order', 'order_key text, approve boolean', 'receipt'),
    ('rate_limit', 'key text, rate float8, burst integer?', 'TABLE(allowed boolean, retry_after interval)'),
    ('acquire_lease', 'name text, ttl interval, wait interval = 00:00:00', 'lease'),
    ('renew_lease', 'name text, token bigint, ttl interval', 'lease'),
    ('release_lease', 'name text, token bigint', 'lease'),
    ('subscribe', 'subscriber text, kinds text[]?', 'change'),
    ('unsubscribe', 'subscriber text', 'change'),
    ('take_events', 'subscriber text, max_events bigint = 100',
     'TABLE(id bigint, at timestamptz, kind text, order_key text, sku text, detail jsonb)'),
    ('repair', 'sku text', 'change'),
    ('set_location', 'location text, priority integer?, sellable boolean?', 'change'),
    ('move_order', 'order_key text, location text, lines jsonb?', 'receipt'),
    ('expect_inbound', 'inbound_key text, lines jsonb, location text?, due_at timestamptz?', 'change'),
    ('send_transfer', 'inbound_key text, lines jsonb, from_location text, to_location text, due_at timestamptz?,
                       occurred_at timestamptz?', 'change'),
    ('receive_inbound', 'inbound_key text, lines jsonb?, idempotency_key text?, location text?, occurred_at timestamptz?', 'change'),
    ('close_inbound', 'inbound_key text, reason text?', 'change'),
    ('set_policy', 'sku text, safety_stock bigint?, low_stock bigint?, backorder_limit bigint?, sell_incoming boolean?,
                    location text?, unset text[]?', 'change'),
    ('defer_payment', 'order_key text', 'receipt'),
    ('import_orders', 'orders jsonb', 'receipt'),
    ('rename_item', 'sku text, new_sku text', 'change'),
    ('forget_buyer', 'buyer text', 'change'),
    ('availability', 'skus text[]?, locations text[]?',
     'TABLE(sku text, state text, available bigint, backorderable bigint, due_at timestamptz)');
UPDATE signature SET parameters = parameters || ', shop text = default';
-- Parameters that are newer than their function come after shop, which keeps its position.
UPDATE signature SET parameters = parameters || ', ' || later
FROM (VALUES ('location text?', '{create_item, decrement_cas, set_available, set_on_hand}'),
             ('location text?, reason text?', '{set_on_hand_batch}'),
             ('location text?, occurred_at timestamptz?', '{increment, ship, return_lines}'),
             ('location text?, occurred_at timestamptz?, force boolean = false', '{decrement}'),
             ('retry boolean = false', '{begin_payment}'),
             ('revive boolean = false', '{confirm_payment}'),
             ('paid boolean = false', '{amend_order}'),
             ('locations text[]?, split boolean = true', '{place_order, place_cart}'),
             ('reason text?', '{cancel_lines}')) AS added (later, names)
WHERE name = ANY (names::name[]);
INSERT INTO signature VALUES
    ('expire_orders', 'max_orders bigint = 1000', 'bigint'),
    ('settle', '', 'bigint'),
    ('audit', '', 'TABLE(shop text, sku text, problem text, detail jsonb)'),
    ('health', '', 'TABLE(name text, ok boolean, detail text, hint text)'),
    ('prune', 'older_than interval, max_rows bigint = 10000', 'bigint'),
    ('drop_shop', 'shop text, max_rows bigint = 10000', 'bigint'),
    ('reset_stats', '', 'void'),
    ('grant_access', 'role text, level text', 'void'),
    ('revoke_access', 'role text', 'void');

-- The catalog's text in the short form above, where "?" is DEFAULT NULL.
CREATE FUNCTION shorten(declaration text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rule text[];
BEGIN
    FOREACH rule SLICE 1 IN ARRAY ARRAY[['timestamp with time zone', 'timestamptz'], ['double precision', 'float8'],
                                        ['::[\w\[\]]+|[''"]|SETOF stock\.', ''], [' DEFAULT NULL', '?'], ['DEFAULT', '='],
                                        ['\s+', ' ']] LOOP
        declaration := regexp_replace(declaration, rule[1], rule[2], 'g');
    END LOOP;
    RETURN declaration;
END $$;

SELECT is(shorten(pg_get_function_arguments(f.oid) || ' -> ' || pg_get_function_result(f.oid)),
          shorten(s.parameters || ' -> ' || s.result), 'the signature of ' || s.name)
FROM signature AS s LEFT JOIN function AS f ON f.proname = s.name;
SELECT bag_eq('SELECT proname FROM function', $$SELECT name FROM signature UNION ALL VALUES ('stats_counters'), ('worker_state')$$,
              'there is no other function, and no overload');
SELECT is_empty($$SELECT proname FROM function
                  WHERE (prorettype IN ('stock.change'::regtype, 'stock.receipt'::regtype, 'stock.lease'::regtype)
                         OR proname = 'rate_limit')
                    AND proname NOT IN ('place_batch', 'import_orders') AND NOT (proretset AND prorows = 1)$$, 'single answers are SETOF ... ROWS 1');
SELECT is_empty('SELECT proname FROM function WHERE proisstrict', 'no function swallows a NULL');
SELECT set_has($$VALUES ('available'::name), ('availability'), ('audit'), ('sale_status')$$,
               $$SELECT proname FROM function WHERE provolatile <> 'v' OR proparallel <> 'u'$$,
               'whatever writes is volatile and parallel unsafe');

CREATE FUNCTION columns_of(relation regclass, with_types bool) RETURNS text LANGUAGE sql AS $$
    SELECT shorten(string_agg(concat_ws(' ', attname, CASE WHEN with_types THEN format_type(atttypid, NULL) END), ', '
                              ORDER BY attnum))
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0
$$;
SELECT is(columns_of(name::regclass, true), shorten(columns), 'the type ' || name) FROM (VALUES
    ('stock.change', 'ok boolean, outcome text, replayed boolean, available bigint, version bigint, attempts integer,
                      detail jsonb'),
    ('stock.receipt', 'ok boolean, outcome text, replayed boolean, order_key text, status stock.order_status,
                       expires_at timestamptz, detail jsonb'),
    ('stock.lease', 'ok boolean, outcome text, token bigint, expires_at timestamptz')) AS types (name, columns);
SELECT enum_has_labels('stock', 'order_status', ARRAY['pending', 'paying', 'paid', 'cancelled'], 'the order states');

SELECT views_are('stock', '{levels, orders, order_lines, movements, payments, refunds_due, stuck_payments, sales, reviews,
                            blocks, leases, subscribers, stats, pick_list, locations, location_levels, order_sources,
                            inbound, backorders}'::name[]);
SELECT is(columns_of(name::regclass, false), shorten(columns), 'the view ' || name) FROM (VALUES
    ('stock.levels', 'shop, sku, available, reserved, allocated, on_hand, shortfall, version, archived, withheld, backordered,
                      incoming'),
    ('stock.location_levels', 'shop, sku, location, available, reserved, allocated, withheld, shortfall, on_hand, backordered,
                               incoming, version, counted_at, safety_stock, low_stock, backorder_limit, sell_incoming'),
    ('stock.locations', 'shop, location, priority, sellable'),
    ('stock.inbound', 'shop, inbound_key, sku, from_location, location, quantity, received, outstanding, due_at, closed'),
    ('stock.orders', 'shop, order_key, status, buyer, sale_key, created_at, expires_at, paid_at, cancelled_at, cancel_reason,
                      payment_ref, in_review, deferred'),
    ('stock.order_lines', 'shop, order_key, sku, quantity, shipped, cancelled, returned, to_ship, backordered'),
    ('stock.order_sources', 'shop, order_key, sku, location, held, backordered, shipped'),
    ('stock.backorders', 'shop, order_key, sku, location, quantity, since, due_at'),
    ('stock.pick_list', 'shop, order_key, sku, location, quantity, since'),
    ('stock.movements', 'shop, id, sku, at, kind, order_key, idempotency_key, reason, actor, available_delta,
                         reserved_delta, allocated_delta, on_hand_delta, shortfall_delta, location, occurred_at,
                         inbound_key')) AS views (name, columns);
SELECT shows($$SELECT relname FROM relation WHERE relkind = 'v' AND columns_of(oid, false) NOT LIKE 'shop, %'$$, 'stats');

SELECT cmp_ok(count(*), '>', 70::bigint, 'the extension has members') FROM member;
SELECT is_empty($$SELECT identity FROM member WHERE schema IS DISTINCT FROM 'stock'$$, 'all of them in schema stock');
SELECT is_empty($$SELECT identity FROM member
                  WHERE identity NOT LIKE '%[]' AND coalesce(obj_description(objid, classid::regclass::name), '') = ''
                    AND identity NOT IN (SELECT 'stock.' || relname FROM relation WHERE relkind IN ('r', 'v')
                                         AND classid = 'pg_type'::regclass)$$, 'each with a comment');

SELECT is_empty($$SELECT name FROM private_table EXCEPT SELECT conrelid FROM pg_constraint WHERE contype = 'p'$$,
                'every table has a primary key');
SELECT bag_eq($$SELECT oid, '' FROM relation WHERE relkind IN ('r', 'S')$$,
              $$SELECT unnest(extconfig) AS oid, unnest(extcondition) FROM pg_extension WHERE extname = 'stock'$$,
              'every table and sequence is dumped whole');
SELECT is_empty($$SELECT relname FROM relation WHERE relpersistence <> 'p'$$, 'and logged');
SELECT is_empty($$SELECT name FROM private_table WHERE pg_relation_size(name) > 0$$, 'none is seeded');
SELECT is_empty($$SELECT name, attname FROM private_table JOIN pg_attribute ON attrelid = name
                  WHERE attnum > 0 AND atttypid::regtype::text ~ '^(oid|xid|tid|reg)'$$,
                'none stores an id that a restore would change');

SELECT is_empty($$SELECT proname FROM function WHERE has_function_privilege('public', oid, 'EXECUTE')
                  UNION ALL SELECT relname FROM relation, aclexplode(relacl) WHERE grantee <> relowner
                  UNION ALL SELECT 'schema' WHERE has_schema_privilege('public', 'stock', 'USAGE, CREATE')$$,
                'PUBLIC has nothing');
SELECT is_empty($$SELECT proname FROM function
                  WHERE prosecdef AND 'search_path=pg_catalog, pg_temp' <> ALL (coalesce(proconfig, '{}'))$$,
                'every definer function fixes its search_path');

\ir lib/end.psql
