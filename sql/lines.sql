-- Every line of every order.  A condition inside a branch would keep the planner from using its indexes' order.
SELECT shop, order_key, sku, pool_id, quantity, placed, coalesce(shipped, 0) AS shipped,
       coalesce(cancelled, 0) AS cancelled, coalesce(returned, 0) AS returned, coalesce(sale_units, 0) AS sale_units,
       coalesce(backordered, 0) AS backordered, movement_id, moved_at, actor, false AS repeats
FROM stock.order_record
UNION ALL
SELECT shop, order_key, sku, pool_id, quantity, placed, coalesce(shipped, 0) AS shipped,
       coalesce(cancelled, 0) AS cancelled, coalesce(returned, 0) AS returned, coalesce(sale_units, 0) AS sale_units,
       coalesce(backordered, 0) AS backordered, movement_id, moved_at, actor, repeats IS TRUE
FROM stock.order_line
