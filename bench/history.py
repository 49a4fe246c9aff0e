"""Fills a shop with orders that have buyers and payments, through public calls.

Orders are numbered from 0.  The even ones are for the hot item, and the odd ones go
round the other SKUs, which are named by their numbers.
"""

from bench import pgbench, stock
from bench.pgbench import Workload
from bench.postgres import Database
from bench.shop import HOT, PLENTY, Shop
from bench.system import CORES, Failure
from bench.workloads import BATCH_SIZE

ORDERS_A_BUYER = 20
SKUS_A_CALL = 50_000

CREATE_SKUS = """
    SELECT count(*) FROM stock.set_on_hand_batch(
        (SELECT jsonb_agg(jsonb_build_object('sku', n::text, 'quantity', 1000000))
         FROM generate_series(%s::integer, %s::integer) n),
        create_missing => true)"""

# A key is as scattered as a random one, but can be found again from its number.
ROUTINES = """
    CREATE FUNCTION key_of(n integer) RETURNS text RETURN left(md5(n::text), 19);

    CREATE PROCEDURE store_batch(first integer) LANGUAGE plpgsql AS $$
    DECLARE
        last CONSTANT integer := least(first + {batch}, {orders}) - 1;
        key text;
        fate text;
    BEGIN
        IF first > last THEN RETURN; END IF;
        SET LOCAL synchronous_commit = off;
        PERFORM stock.place_batch(jsonb_agg(jsonb_build_object(
            'order_key', key_of(n),
            'buyer', 'buyer-' || n % {buyers},
            'lines', jsonb_build_array(jsonb_build_object(
                'sku', CASE n % 2 WHEN 0 THEN '{hot}' ELSE (n / 2 % {skus})::text END,
                'quantity', 1)))))
        FROM generate_series(first, last) n;

        FOR key, fate IN SELECT key_of(n), {fate} FROM generate_series(first, last) n
        LOOP
            IF fate = 'cancelled' THEN
                PERFORM stock.cancel_order(key);
            ELSIF fate = 'paying' THEN
                PERFORM stock.begin_payment(key, 'pay_' || key);
            ELSIF fate IN ('paid', 'shipped') THEN
                PERFORM stock.confirm_payment(key, 'pay_' || key);
            END IF;
            IF fate = 'shipped' THEN
                PERFORM stock.ship(key);
            END IF;
        END LOOP;
    END $$"""

LOAD = Workload(
    f"""\\set first {BATCH_SIZE} * (:passes * {CORES} + :client_id)
    \\set passes :passes + 1
    CALL store_batch(:first);""",
    clients=CORES,
    variables={"passes": 0},
)


def check_fates(database: Database, orders: int, fate: str) -> None:
    """The shop must have as many orders in each state as the load was to leave."""
    expected = database.rows(
        f"""SELECT replace({fate}, 'shipped', 'paid'), count(*)
            FROM generate_series(0, {orders - 1}) n GROUP BY 1"""
    )
    found = database.rows("SELECT status::text, count(*) FROM stock.orders GROUP BY 1")
    if sorted(found) != sorted(expected):
        raise Failure(f"the orders are {found}, but should be {expected}")


def fill(database: Database, orders: int, skus: int, fate: str) -> Shop:
    """fate is SQL that gives order n's: pending, paying, paid, shipped or cancelled."""
    shop = stock.install(database, [HOT], PLENTY)
    for first in range(0, skus, SKUS_A_CALL):
        database.run(CREATE_SKUS, first, min(first + SKUS_A_CALL, skus) - 1)
    buyers = orders // ORDERS_A_BUYER
    database.run(
        ROUTINES.format(
            batch=BATCH_SIZE,
            hot=HOT,
            orders=orders,
            skus=skus,
            buyers=buyers,
            fate=fate,
        )
    )
    pgbench.repeat(database, LOAD, -(-orders // (BATCH_SIZE * CORES)))
    database.run("VACUUM ANALYZE")
    check_fates(database, orders, fate)
    return shop
