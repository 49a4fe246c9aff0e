CREATE FUNCTION stock.health()
RETURNS TABLE (name text, ok boolean, detail text, hint text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH worker AS MATERIALIZED (
        SELECT * FROM stock.worker_state()
    ), this_database AS (
        SELECT oid FROM pg_database WHERE datname = current_database()
    ), holder AS (
        -- A prepared transaction's locks have no pid, so they are matched by the lock on its id.
        SELECT coalesce('process ' || a.pid, 'prepared transaction ' || quote_literal(p.gid)) AS who,
               coalesce(a.xact_start, p.prepared) AS since
        FROM pg_locks t
        JOIN pg_locks x ON x.virtualtransaction = t.virtualtransaction AND x.pid IS NOT DISTINCT FROM t.pid
                       AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock'
        LEFT JOIN pg_stat_activity a ON a.pid = t.pid AND a.backend_xid = x.transactionid
        LEFT JOIN pg_prepared_xacts p ON p.transaction = x.transactionid
        WHERE t.database = (SELECT oid FROM this_database) AND t.relation = 'stock.bucket'::regclass
          AND t.mode = 'RowExclusiveLock'
    ), checks (n, name, problem, hint) AS (
        VALUES
        (1, 'preloaded',
         (SELECT 'the library is not in shared_preload_libraries' FROM worker WHERE NOT preloaded),
         'Add shared_preload_libraries = ''stock'' to postgresql.conf and restart the server.'),
        (2, 'worker',
         (SELECT problem FROM worker),
         'Preload the library, leave two of max_worker_processes free, and read the server log. '
         'Meanwhile, call stock.expire_orders().'),
        (3, 'expiry_enabled',
         (SELECT 'stock.expiry is off, so the worker is paused'
          WHERE NOT coalesce((SELECT split_part(setting, '=', 2)
                              FROM pg_db_role_setting, unnest(setconfig) setting
                              WHERE setdatabase = (SELECT oid FROM this_database) AND setrole = 0
                                AND setting ILIKE 'stock.expiry=%'),
                             current_setting('stock.expiry', true), 'on')::boolean),
         'When unpaid orders may expire again, reset stock.expiry with ALTER DATABASE or ALTER SYSTEM.'),
        (4, 'expiry_lag',
         (SELECT format('order %L of shop %L is overdue by %s', order_key, shop,
                        date_trunc('second', statement_timestamp() - expires_at))
          FROM stock.order_record
          WHERE expires_at < statement_timestamp() - interval '10 s' AND cancelled_at IS NULL
          ORDER BY expires_at LIMIT 1),
         'See the rows worker, expiry_enabled and expiry_failures; otherwise end the transaction that locks '
         'the order or its items.'),
        (5, 'expiry_failures',
         (SELECT format('orders that cannot be expired: %s, among them %L of shop %L: %s',
                        failing_orders, failing_order_key, failing_shop, failure)
          FROM worker WHERE failing_orders > 0),
         'Remove the cause of the error; the worker keeps trying.'),
        (6, 'stuck_payments',
         (SELECT format('orders paying for over an hour: %s, among them %L', count(*), min(order_key))
          FROM stock.stuck_payments HAVING count(*) > 0),
         'Ask the gateway about each row of stock.stuck_payments, then call stock.confirm_payment() or '
         'stock.fail_payment().'),
        (7, 'refunds_due',
         (SELECT format('payments to refund: %s, among them one of order %L', count(*), min(order_key))
          FROM stock.refunds_due HAVING count(*) > 0),
         'Refund each row of stock.refunds_due, then call stock.resolve_payment().'),
        (8, 'shortfalls',
         (SELECT format('items with more units promised than on hand: %s, among them %L', count(DISTINCT i.id), min(i.sku))
          FROM stock.bucket b JOIN stock.item i ON i.id = b.counter_id & ((1::bigint << 48) - 1)
          WHERE b.shortfall > coalesce(b.kept, 0) AND b.counter_id < 1::bigint << 62 HAVING count(*) > 0),
         'Restock or recount the items that have a shortfall in stock.levels, or cancel some of their orders.'),
        (9, 'event_backlog',
         (SELECT format('subscriber %L of shop %L has %s events waiting, the oldest since %s',
                        subscriber, shop, backlog, oldest_at)
          FROM stock.subscribers
          WHERE backlog >= 10000 OR oldest_at < statement_timestamp() - interval '1 hour'
          ORDER BY backlog DESC LIMIT 1),
         'Restart the program that calls stock.take_events(), or call stock.unsubscribe().'),
        (10, 'long_transactions',
         (SELECT 'holding stock in a transaction open for over 30 s: ' || string_agg(DISTINCT who, ', ')
          FROM holder WHERE since < clock_timestamp() - interval '30 s'),
         'Commit or roll it back, or end it with pg_terminate_backend(). '
         'idle_in_transaction_session_timeout prevents this.'),
        (11, 'fsync',
         (SELECT 'fsync is off, so a power cut can corrupt the data' WHERE current_setting('fsync') = 'off'),
         'Set fsync = on.'),
        (12, 'synchronous_commit',
         (SELECT 'synchronous_commit is off, so a crash can lose acknowledged orders'
          WHERE current_setting('synchronous_commit') = 'off'),
         'Set synchronous_commit = on.'),
        (13, 'overdue_inbound',
         (SELECT format('deliveries and transfers that are overdue: %s, among them %L', count(*), min(inbound_key))
          FROM stock.inbound_record WHERE open_lines > 0 AND due_at < statement_timestamp() HAVING count(*) > 0),
         'Find them in stock.inbound.  Call stock.receive_inbound() or stock.close_inbound(), or give them a later due_at.'),
        (14, 'overdrawn_allowance',
         (SELECT format('levels with more backorders than their rules allow: %s, among them one of %L', count(*), min(i.sku))
          FROM stock.item i, LATERAL ({{pools}}) p LEFT JOIN stock.policy r ON r.pool_id = p.id
          WHERE i.id IN (SELECT counter_id & ((1::bigint << 48) - 1) FROM stock.bucket WHERE counter_id >= 1::bigint << 62)
            AND p.backordered - p.free > coalesce(r.backorder_limit, 0)
                                         + CASE WHEN r.sell_incoming THEN greatest(p.incoming - p.debt, 0) ELSE 0 END
          HAVING count(*) > 0),
         'Find them in stock.location_levels.  Order more, raise backorder_limit, or cancel some of stock.backorders.'),
        (15, 'settling',
         (SELECT format('levels whose backorders or alerts have waited for over 10 s: %s, among them one of %L',
                        count(DISTINCT u.pool_id), min(i.sku))
          FROM stock.unsettled u JOIN stock.item i ON i.id = u.pool_id & ((1::bigint << 48) - 1)
          WHERE u.at < statement_timestamp() - interval '10 s' HAVING count(*) > 0),
         'Call stock.settle(), which warns of errors; otherwise end the transaction that locks the item or its orders.')
    )
    SELECT name, problem IS NULL, problem, CASE WHEN problem IS NOT NULL THEN hint END
    FROM checks
    ORDER BY n
$$;
COMMENT ON FUNCTION stock.health IS 'one row per check, with what to do about each that fails';
