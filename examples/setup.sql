-- What the examples need.  Run it once, as a superuser, in a database that has the extension.
CREATE ROLE checkout LOGIN;
SELECT stock.grant_access('checkout', 'sell');

SELECT * FROM stock.create_item('TEE-M', 10);
SELECT * FROM stock.create_item('MUG', 3);
SELECT * FROM stock.subscribe('checkout', '{paid, cancelled, late_payment, duplicate_payment}');

-- The shop's own data, which buy.py writes in the same transaction as the order.
CREATE TABLE delivery (order_key text PRIMARY KEY, address text NOT NULL CHECK (address <> ''));
GRANT INSERT ON delivery TO checkout;
