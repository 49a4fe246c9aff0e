SET client_min_messages = warning;
CREATE EXTENSION stock_router CASCADE;
SELECT stock_router.create_shards(string_to_array(:'conninfos', E'\n'));

SELECT FROM generate_series(1, :shops) n, stock.create_item('TEE', :units, shop => 'shop-' || n);
SELECT FROM generate_series(1, :shops) n, stock.set_sale('drop', '{TEE}', ttl => '2 s', shop => 'shop-' || n);
