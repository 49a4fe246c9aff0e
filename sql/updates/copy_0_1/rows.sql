-- Converts the rows of stock_0_2.old_order and stock_0_2.old_movement, and adds them to the new tables.
-- The view stock_0_2.new_line shows the lines that this adds.

-- The movements that a line can stand for: all that placed one, unless they have been edited by hand.
CREATE VIEW stock_0_2.marked AS
SELECT *, kind = 'reserve' AND available_delta = -reserved_delta AND allocated_delta = 0 AND shortfall_delta = 0
          AS is_placement
FROM stock_0_2.old_movement;
CREATE VIEW stock_0_2.placement AS
SELECT order_id, line, item_id, reserved_delta AS placed, id, at, actor FROM stock_0_2.marked WHERE is_placement;

-- A row of the old array lines is {item id, placed, quantity, shipped, cancelled, returned, sale units}.
INSERT INTO stock_0_2.order_record (
    created_at, changed_at, hold_until, expires_at, paying_since, paid_at, cancelled_at, sale_id, address_hash,
    pool_id, placed, quantity, shipped, cancelled, returned, sale_units, movement_id, moved_at,
    status, more_lines, has_payments, to_ship, finished, payment_failed, in_review, approved,
    order_key, shop, sku, actor, buyer, payment_ref, cancel_reason, address)
SELECT created_at, changed_at, hold_until, expires_at, paying_since, paid_at, cancelled_at, sale_id, address_hash,
       lines[1][1], lines[1][2], lines[1][3], nullif(lines[1][4], 0), nullif(lines[1][5], 0), nullif(lines[1][6], 0),
       nullif(lines[1][7], 0), m.id, m.at,
       status, nullif(array_length(lines, 1), 1) - 1, true, to_ship, status >= 'paid' AND NOT to_ship,
       payment_failed, in_review, approved, order_key, o.shop, i.sku, m.actor, buyer, payment_ref, cancel_reason,
       CASE WHEN in_review THEN address END
FROM (SELECT *, status = 'paid' AND CASE WHEN array_length(lines, 1) = 1 THEN lines[1][3] > lines[1][4] + lines[1][5]
                                         ELSE EXISTS (SELECT FROM generate_subscripts(lines, 1) n
                                                      WHERE lines[n][3] > lines[n][4] + lines[n][5]) END AS to_ship
      FROM stock_0_2.old_order) o
LEFT JOIN stock.item i ON i.id = lines[1][1]
LEFT JOIN stock_0_2.placement m ON (m.order_id, m.line, m.item_id, m.placed) = (o.id, 1, lines[1][1], lines[1][2]);

INSERT INTO stock_0_2.order_line (
    pool_id, placed, quantity, shipped, cancelled, returned, sale_units, movement_id, moved_at,
    number, order_key, shop, sku, actor)
SELECT l[1], nullif(l[2], 0), l[3], nullif(l[4], 0), nullif(l[5], 0), nullif(l[6], 0), nullif(l[7], 0), m.id, m.at,
       number, order_key, o.shop, i.sku, m.actor
FROM stock_0_2.old_order o
CROSS JOIN LATERAL (SELECT (n + 6) / 7 AS number, array_agg(value ORDER BY n) AS l
                    FROM unnest(lines) WITH ORDINALITY v (value, n) WHERE n > 7 GROUP BY 1) line
LEFT JOIN stock.item i ON i.id = l[1]
LEFT JOIN stock_0_2.placement m ON (m.order_id, m.line, m.item_id, m.placed) = (o.id, number, l[1], l[2])
WHERE array_length(lines, 1) > 1;

-- Counting shows, in much less time than the search, that a line stands for every placement.
INSERT INTO stock_0_2.movement (pool_id, at, id, available_delta, reserved_delta, allocated_delta, shortfall_delta,
                                sku, shop, kind, actor, order_key, idempotency_key, reason)
SELECT item_id, at, m.id, nullif(available_delta, 0), nullif(reserved_delta, 0), nullif(allocated_delta, 0),
       nullif(shortfall_delta, 0), i.sku, i.shop, kind, actor, order_key, idempotency_key, reason
FROM (SELECT * FROM stock_0_2.marked WHERE NOT is_placement
      UNION ALL
      SELECT * FROM stock_0_2.marked m
      WHERE (SELECT count(*) FROM stock_0_2.placement) <> (SELECT count(movement_id) FROM stock_0_2.new_line)
        AND is_placement AND NOT EXISTS (SELECT FROM stock_0_2.new_line l WHERE l.movement_id = m.id)) m
LEFT JOIN stock.item i ON i.id = m.item_id;

DROP VIEW stock_0_2.placement, stock_0_2.marked, stock_0_2.new_line;
