-- A check passes if it does on every shard that answers.  The last row names those that do not answer.
CREATE FUNCTION {{signature}}
LANGUAGE sql
AS $$
    WITH probe AS MATERIALIZED (
        SELECT shard, stock_router.shard_problem(shard) AS problem FROM stock_router.all_shards() shard
    ), answer AS (
        SELECT p.shard, h.*
        FROM (SELECT shard FROM probe WHERE problem IS NULL OFFSET 0) p, stock_router.health(p.shard) WITH ORDINALITY h
        UNION ALL
        SELECT shard, 'shards', problem IS NULL, problem,
               'Start the shard''s server, or call stock_router.move_shard() with its new address.', NULL
        FROM probe
    )
    SELECT name, bool_and(ok), string_agg('shard ' || shard || ': ' || detail, '; ' ORDER BY shard),
           min(hint) FILTER (WHERE NOT ok)
    FROM answer
    GROUP BY name
    ORDER BY min(ordinality) NULLS LAST
$$;
