# Installs the helpers that the other specs share, so it must run before them.
#
# In those specs session a goes first and session b races it.  launcher.pl runs
# a race in each isolation LEVEL and with each ENDING of a's transaction.  Most
# specs show race.state afterwards.  Above READ COMMITTED, b may get a
# serialization failure (40001) instead of its answer.

setup {
    -- Where the library is preloaded, the worker must not expire orders here.
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET stock.expiry = off', current_database()); END $$;

    CREATE SCHEMA race;
    CREATE TABLE race.token (token bigint);

    -- Much quicker than creating the extension again.  It holds one table at a
    -- time, so it cannot deadlock with the worker.
    CREATE PROCEDURE race.reset() LANGUAGE plpgsql AS $$
    DECLARE
        used regclass;
    BEGIN
        FOR used IN
            SELECT oid FROM pg_class
            WHERE relnamespace IN ('stock'::regnamespace, 'race'::regnamespace) AND relkind = 'r'
              AND pg_relation_size(oid) > 0
        LOOP
            EXECUTE format('TRUNCATE %s', used);
            COMMIT;
        END LOOP;
    END $$;

    -- 'A 1, B 2' as lines or counts.
    CREATE FUNCTION race.lines(lines text) RETURNS jsonb LANGUAGE sql AS $$
        SELECT jsonb_agg(jsonb_build_object('sku', split_part(line, ' ', 1), 'quantity', split_part(line, ' ', 2)))
        FROM unnest(string_to_array(lines, ', ')) line
    $$;

    -- 'key: A 1, B 2', ... as a batch.
    CREATE FUNCTION race.orders(VARIADIC orders text[]) RETURNS jsonb LANGUAGE sql AS $$
        SELECT jsonb_agg(jsonb_build_object('order_key', split_part(o, ': ', 1),
                                            'lines', race.lines(split_part(o, ': ', 2))))
        FROM unnest(orders) o
    $$;

    -- Figures that are zero are left out, except for available.
    CREATE VIEW race.state (state) AS
    (SELECT concat_ws(', ', sku || ': available ' || available, 'reserved ' || nullif(reserved, 0),
                      'allocated ' || nullif(allocated, 0), 'shortfall ' || nullif(shortfall, 0))
     FROM stock.levels ORDER BY sku)
    UNION ALL
    SELECT string_agg(concat_ws(' ', order_key, status, '(' || cancel_reason || ')',
                                CASE WHEN in_review THEN 'in review' END), ', ' ORDER BY order_key)
    FROM stock.orders HAVING count(*) > 0
    UNION ALL
    SELECT format('refund %s (%s)', payment_ref, state) FROM stock.refunds_due
    UNION ALL
    SELECT format('AUDIT %s: %s', sku, problem) FROM stock.audit();
}

session a
step a_drift {
    DO $$ BEGIN
        PERFORM stock.create_item('A', 5), stock.place_batch(race.orders('o: A 2'));
        UPDATE stock.bucket SET available = available + 1;
    END $$;
}
step a_reset { CALL race.reset(); }
step a_state { SELECT * FROM race.state; }

# race.state shows a wrong figure, and race.reset leaves nothing.
permutation a_drift a_state a_reset a_state
