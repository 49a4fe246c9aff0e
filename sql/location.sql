-- The name of the location of a row l, which has a shop and a pool_id
CASE WHEN l.pool_id >> 48 = 0 THEN 'default'
     ELSE (SELECT location FROM stock.location_record WHERE shop = l.shop AND number = l.pool_id >> 48) END
