-- What a DBA does to the private tables either works, or is refused clearly.
\ir lib/begin.psql
\ir lib/calls.psql

SELECT run_examples('untouched') AS answers \gset
SELECT count(*) AS movements FROM stock.movement \gset

-- The template is run for every private table: %1$s is its name, and %2$I its first column.
CREATE VIEW target AS SELECT name, attname FROM private_table JOIN pg_attribute ON attrelid = name AND attnum = 1;
CREATE FUNCTION works_after(template text, answers jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY ARRAY(SELECT format(template, name, attname) FROM target) LOOP
        EXECUTE statement;
    END LOOP;
    RETURN is(run_examples(md5(template)), answers, 'the same answers after ' || one_line(template));
END $$;

-- This connection remembers where it saw rows, and these move them.
VACUUM FULL;
SELECT accepts($$decrement('A', shop => 'untouched')$$);
REINDEX SCHEMA CONCURRENTLY stock;
SELECT accepts($$decrement('A', shop => 'untouched')$$);
SELECT works_after('TRUNCATE %s', :'answers');
SELECT refuses($$decrement('A', shop => 'untouched')$$, 'unknown_sku');

CREATE FUNCTION is_known(value anyelement) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN value IS NOT NULL; END';
CREATE TABLE fired (table_name text, operation text, timing text);
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.fired VALUES (TG_TABLE_NAME, TG_OP, TG_WHEN);
    RETURN coalesce(NEW, OLD);
END $$;

SELECT format('SELECT works_after(%L, %L)', template, :'answers') FROM unnest(ARRAY[
    'CREATE INDEX ON %1$s (%2$I DESC) WHERE %2$I IS NOT NULL',
    'ALTER TABLE %1$s ADD CHECK (%2$I IS NOT NULL)',
    'ALTER TABLE %s ADD extra int; ALTER TABLE %1$s DROP extra',
    'CREATE INDEX ON %1$s USING hash (%2$I)',
    'CREATE INDEX ON %1$s (is_known(%2$I))',
    'ALTER TABLE %1$s ADD CHECK (is_known(%2$I))',
    'CREATE TRIGGER after_row AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION note_row()',
    'CREATE TRIGGER before_row BEFORE INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION note_row()']) AS template \gexec
SELECT is(count(*), 2::bigint * :movements, 'the trigger saw every movement')
FROM fired WHERE (table_name, operation, timing) = ('movement', 'INSERT', 'AFTER');
SELECT count(*) AS sales FROM generate_series(1, 9) AS n, stock.set_sale('sale ' || n, '{A}', shop => md5('TRUNCATE %s')) \gset
SELECT accepts(format($$increment('P', 1, shop => %L)$$, md5('TRUNCATE %s')));
SELECT shows('SELECT count(DISTINCT table_name), count(DISTINCT (operation, timing)) FROM fired',
             (SELECT count(*) FROM private_table) || ' 6');

CREATE EXTENSION amcheck;
SELECT lives_ok($$SELECT bt_index_check(indexrelid, heapallindexed => true)
                  FROM pg_index JOIN pg_class ON oid = indexrelid
                  WHERE relnamespace = 'stock'::regnamespace AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')$$,
                'every index has every row');

-- Back to plain tables, under the same connection.
DROP EXTENSION stock CASCADE;
CREATE EXTENSION stock;
SELECT is(run_examples('default'), :'answers', 'the same answers after DROP and CREATE EXTENSION');

SET client_min_messages = error;     -- a publication warns about wal_level
CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT matches(error_of(change || $$; SELECT stock.place_order('new', 'A', 9)$$), error, one_line(change)) FROM (VALUES
    ('ALTER TABLE stock.order_record ADD CHECK (buyer IS NOT NULL) NOT VALID', '^23514'),
    ($$UPDATE stock.order_record SET buyer = ''; ALTER TABLE stock.order_record ALTER buyer SET NOT NULL$$, '^23502'),
    ($$CREATE UNIQUE INDEX ON stock.order_record (shop) WHERE status = 'pending'$$, '^23505'),
    ('CREATE PUBLICATION p FOR TABLE stock.bucket; ALTER TABLE stock.bucket REPLICA IDENTITY NOTHING', '^55000'),
    ('ALTER TABLE stock.bucket ADD extra int', '^55000'),
    ('ALTER TABLE stock.item RENAME archived TO hidden', '^55000'),
    ('ALTER TABLE stock.item DROP CONSTRAINT item_sku_key', '^55000'),
    ('ALTER TABLE stock.movement RENAME TO ledger', '^55000'),
    ($$ALTER TABLE stock.order_record RENAME TO hidden;
       CREATE VIEW stock.order_record AS TABLE stock.hidden$$, '^55000'),
    ('ALTER TYPE stock.receipt ADD ATTRIBUTE extra int', '^55000'),
    ($$UPDATE pg_extension SET extversion = '0.0' WHERE extname = 'stock'; ALTER TABLE stock.item SET (fillfactor = 80)$$,
     '^55000'),
    ('CREATE TRIGGER skip BEFORE UPDATE ON stock.bucket FOR EACH ROW EXECUTE FUNCTION skip_row()', 'trigger'),
    ('CREATE TRIGGER skip BEFORE INSERT ON stock.order_record FOR EACH ROW EXECUTE FUNCTION skip_row()', 'trigger')
) AS cases (change, error);

-- A trigger on a private table may read but not call back in to write.  One on an application's table may.
CREATE FUNCTION run_argument() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NEW; END';
CREATE TABLE basket (sku text);
SELECT matches(error_of(format($$CREATE TRIGGER nested AFTER INSERT ON %s FOR EACH ROW EXECUTE FUNCTION run_argument(%L);
                                 INSERT INTO basket VALUES ('A'); SELECT stock.decrement('A')$$, host, statement)),
               result, format('%s in a trigger on %s', statement, host))
FROM (VALUES ('stock.movement', $$SELECT stock.increment('A', 1)$$, '^0A000: .*increment'),
             ('stock.movement', $$SELECT stock.available('A') FROM stock.levels$$, '^no error'),
             ('basket', $$SELECT stock.increment('A', 1)$$, '^no error')) AS cases (host, statement, result);
SELECT accepts($$place_order('new', 'A', 9)$$);

SELECT is_empty('SELECT * FROM stock.audit()', 'the audit is empty');
SELECT * FROM finish();
