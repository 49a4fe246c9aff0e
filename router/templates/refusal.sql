CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
AS $$
BEGIN
    RAISE EXCEPTION 'stock.{{name}}() cannot run through the router: connect to the shop''s shard'
        USING ERRCODE = 'feature_not_supported', DETAIL = '{{reason}}',
              HINT = format('SELECT * FROM stock.shard_of(%L) names the shard.', left(shop, 255));
END
$$;
