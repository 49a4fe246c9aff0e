-- Loads a warehouse count from a CSV file on standard input:
--
--     psql -Xq -f load_counts.sql -v counted_at='2025-03-01 06:00+01' < counts.csv
--
-- The file is copied as lines of text and split here, because COPY alone stops
-- at a blank row and cannot find a delimiter or a column by itself.  No cell is
-- cast unchecked, so 007 stays 007 and 1.000 never becomes 1.  Each step streams
-- from one temporary table to the next, so no process holds the whole file.
-- docs/warehouse.md describes the variables.

\set ON_ERROR_STOP on
\set QUIET on
\pset pager off

\if :{?shop} \else \set shop default \endif
\if :{?counted_at} \else \set counted_at '' \endif
\if :{?reason} \else \set reason '' \endif
\if :{?location} \else \set location '' \endif
\if :{?sku_column} \else \set sku_column sku \endif
\if :{?quantity_column} \else \set quantity_column quantity \endif
\if :{?location_column} \else \set location_column '' \endif
\if :{?create_missing} \else \set create_missing off \endif
\if :{?negative} \else \set negative refuse \endif
\if :{?empty} \else \set empty refuse \endif
\if :{?duplicates} \else \set duplicates refuse \endif
\if :{?partial} \else \set partial off \endif
\if :{?batch_size} \else \set batch_size '' \endif
\if :{?encoding} \else \set encoding UTF8 \endif

BEGIN;
SET LOCAL jit = off;
SET LOCAL standard_conforming_strings = on;

CREATE FUNCTION pg_temp.stop_if(condition boolean, message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF condition THEN
        RAISE EXCEPTION '%', message;
    END IF;
END $$;
\set SHOW_CONTEXT never


-- The variables

SELECT count(pg_temp.stop_if(NOT valid, format('%s is "%s": give %s', name, value, wanted)))
FROM (VALUES ('negative', :'negative', :'negative' IN ('refuse', 'zero'), 'refuse or zero'),
             ('empty', :'empty', :'empty' IN ('refuse', 'skip'), 'refuse or skip'),
             ('duplicates', :'duplicates', :'duplicates' IN ('refuse', 'sum'), 'refuse or sum'),
             ('partial', :'partial', :'partial' ~* '^(on|off|t(rue)?|f(alse)?|y(es)?|no?|1|0)$', 'on or off'),
             ('create_missing', :'create_missing', :'create_missing' ~* '^(on|off|t(rue)?|f(alse)?|y(es)?|no?|1|0)$', 'on or off'),
             ('batch_size', :'batch_size', :'batch_size' ~ '^([1-9][0-9]{0,3}|10000)?$', 'a number of rows from 1 to 10000'),
             ('encoding', :'encoding', pg_char_to_encoding(:'encoding') >= 0,
              'one that PostgreSQL knows, such as UTF8 or WIN1252, and convert UTF-16 with iconv'),
             -- Midnight would put the whole day's movements on top of the count.
             ('counted_at', :'counted_at',
              nullif(:'counted_at', '')::timestamp::time <> '00:00' OR :'counted_at' ~ '(?<![-+:0-9])[0-9]+:[0-9]|T00| 000000',
              'the time of day too, as in 2025-03-01 18:00+01')) AS variable (name, value, valid, wanted) \gset

-- Batches share one time, so that what happens to an item before its turn is kept.
SELECT :'batch_size' <> '' AS in_batches, :'batch_size' <> '' AND :'counted_at' = '' AS time_is_ours,
       coalesce(nullif(:'batch_size', ''), '10000') AS rows_per_call \gset
\if :time_is_ours
    SELECT to_json(clock_timestamp()) #>> '{}' AS counted_at \gset
\endif

CREATE TEMP TABLE csv_option AS
SELECT :'shop'::text AS shop, nullif(:'counted_at', '')::timestamptz AS counted_at, nullif(:'reason', '') AS reason,
       :'create_missing'::boolean AS create_missing;

-- An empty count reports a bad argument or a missing right before the file is read.
SELECT count(*)
FROM csv_option o, stock.set_on_hand_batch('[]', o.counted_at, shop => o.shop, location => nullif(:'location', ''),
                                           reason => o.reason) \gset


-- The lines

-- Control characters as delimiter and quote leave each line in one piece.  COPY refuses mixed line
-- ends and takes the line \. for the end, so awk, where there is one, splits and quotes the lines.
-- A null line, last, shows that all were read.
CREATE TEMP TABLE csv_line (n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, line text);
\set awk `command -v awk 2>&1`
SELECT :'awk' LIKE '/%' AS has_awk \gset
\set terminal_encoding :ENCODING
\encoding :encoding
\set ON_ERROR_STOP off
\set ON_ERROR_ROLLBACK on
\set SHOW_CONTEXT errors
\if :has_awk
    \copy csv_line (line) FROM PROGRAM 'LC_ALL=C awk ''BEGIN { RS = "\r\n|\r|\n"; q = "\002" } { gsub(q, q q); print q $0 q } END { print "" }''' WITH (FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02')
    \set ON_ERROR_STOP on
\else
    \copy csv_line (line) FROM pstdin WITH (FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02', FORCE_NOT_NULL (line))
    \set ON_ERROR_STOP on
    SELECT count(*) AS lines_read FROM csv_line \gset
    \copy csv_line (line) FROM pstdin WITH (FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02', FORCE_NOT_NULL (line))
    INSERT INTO csv_line (line) SELECT NULL FROM csv_line HAVING count(*) = :lines_read AND count(*) > 0;
    \set SHOW_CONTEXT never
    SELECT pg_temp.stop_if(count(line) > :lines_read, format('line %s is just \.: delete it', :lines_read + 1)) FROM csv_line \gset
\endif
\set ON_ERROR_ROLLBACK off
\set SHOW_CONTEXT never
\encoding :terminal_encoding

SELECT pg_temp.stop_if(NOT EXISTS (SELECT FROM csv_line WHERE line IS NULL), format(
    'nothing was loaded: the file could not be read to its end as text in %s: save it as "CSV UTF-8"%s, or set encoding (for Excel, often WIN1252)',
    :'encoding', CASE WHEN NOT :'has_awk' THEN ' with one kind of line end' END)) \gset


-- The rows

-- White space, a no-break space, a byte order mark, or the Ctrl-Z that ends a DOS file
SELECT CASE WHEN as_bytes THEN '(?:[\s\x1a]|\xc2\xa0|\xef\xbb\xbf)' ELSE '[\s\x1a\u00a0\ufeff]' END AS pad,
       CASE WHEN as_bytes THEN '\xef\xbb\xbf' ELSE '\ufeff' END AS byte_order_mark
FROM (SELECT current_setting('server_encoding') = 'SQL_ASCII') AS server (as_bytes) \gset

UPDATE csv_line SET line = regexp_replace(line, '^' || :'byte_order_mark', '') WHERE n = 1;

CREATE FUNCTION pg_temp.unpad(cell text) RETURNS text LANGUAGE sql
RETURN regexp_replace(cell, '^' || :'pad' || '+|' || :'pad' || '+$', '', 'g');

-- What a cell says.  NULL if it opens with a quote that does not enclose it.
CREATE FUNCTION pg_temp.csv_value(cell text) RETURNS text LANGUAGE plpgsql STRICT AS $$
BEGIN
    cell := pg_temp.unpad(cell);
    RETURN CASE WHEN cell NOT LIKE '"%' THEN cell
                WHEN cell ~ '^"(?:[^"]|"")*"$' THEN pg_temp.unpad(replace(substr(cell, 2, length(cell) - 2), '""', '"')) END;
END $$;

-- Splits a range of lines into rows of cells, as they are written.  A quote counts only where it
-- opens a cell, which may then hold delimiters and line breaks.  If such a cell never ends, nobody
-- can tell where the next row starts: its row comes with null cells, and is the last.
CREATE FUNCTION pg_temp.csv_rows(delimiter text, after bigint, up_to bigint)
RETURNS TABLE (first_line bigint, last_line bigint, cells text[]) LANGUAGE plpgsql AS $$
DECLARE
    opening   CONSTANT text := ' *"(?:[^"]|"")*';
    one_cell  CONSTANT text := format('(?:%s")?[^%2$s]*[%2$s]', opening, delimiter);
    ends_open CONSTANT text := format('^(?:(?:%1$s"(?:[^"%2$s][^%2$s]*)?| *(?:[^ "%2$s][^%2$s]*)?)[%2$s])*%1$s$', opening, delimiter);
    goes_on   CONSTANT text := format('^(?:[^"]|"")*(?:$|" *(?:$|[%s]))', delimiter);
    max_lines CONSTANT integer := 100000;
    line text;
    held text[];                        -- the lines so far of a row that has several
BEGIN
    FOR last_line, line IN
        SELECT n, l.line FROM pg_temp.csv_line l WHERE n > after AND n <= up_to AND l.line IS NOT NULL ORDER BY n
    LOOP
        IF held IS NULL THEN
            first_line := last_line;
            IF strpos(line, '"') = 0 THEN
                cells := string_to_array(line, delimiter);
                RETURN NEXT;
                CONTINUE;
            ELSIF line ~ ends_open THEN
                held := ARRAY[line];
                CONTINUE;
            END IF;
        ELSE
            EXIT WHEN line !~ goes_on OR cardinality(held) >= max_lines;
            held := array_append(held, line);
            CONTINUE WHEN '"' || line ~ ends_open;
            line := array_to_string(held, E'\n');
            held := NULL;
        END IF;
        cells := ARRAY(SELECT left(m[1], -1) FROM regexp_matches(line || delimiter, one_cell, 'g') AS m);
        RETURN NEXT;
    END LOOP;
    IF held IS NOT NULL THEN
        cells := NULL;
        RETURN NEXT;
    END IF;
END $$;

-- The header is the first row that names the columns, once each.
CREATE TEMP TABLE csv_header AS
SELECT last_line, delimiter, cardinality(cells) AS width, sku_at[1], quantity_at[1], location_at[1]
FROM unnest(ARRAY[',', ';', E'\t', '|']) AS delimiter,
     pg_temp.csv_rows(delimiter, 0, 50),
     LATERAL (SELECT array_agg(lower(pg_temp.csv_value(cell))) FROM unnest(cells) AS cell) AS header (names),
     array_positions(names, lower(pg_temp.unpad(:'sku_column'))) AS sku_at,
     array_positions(names, lower(pg_temp.unpad(:'quantity_column'))) AS quantity_at,
     array_positions(CASE WHEN :'location_column' <> '' THEN names END, lower(pg_temp.unpad(:'location_column'))) AS location_at
WHERE cardinality(sku_at) = 1 AND cardinality(quantity_at) = 1 AND sku_at <> quantity_at
  AND (location_at IS NULL OR cardinality(location_at) = 1 AND location_at NOT IN (sku_at, quantity_at))
ORDER BY first_line LIMIT 1;

SELECT pg_temp.stop_if(NOT EXISTS (TABLE csv_header), concat(
    format('found no header with one column "%s" and one column "%s"', :'sku_column', :'quantity_column'),
    ' and one column "' || nullif(:'location_column', '') || '"',
    ' in the first 50 lines: add it, or set sku_column, quantity_column and location_column to its names',
    (SELECT format(E'\nline %s is: %s', n, left(line, 1000)) FROM csv_line WHERE line <> '' ORDER BY n LIMIT 1))) \gset

-- Shopify and WooCommerce put an apostrophe before what a spreadsheet would take for a number or
-- a formula, and others write ="007".  12.0, 12,00 and 12.0000 mean 12 everywhere; 12.000 does not.
-- OFFSET 0 keeps the planner from working out a value again for each use.
CREATE TEMP TABLE csv_count AS
SELECT line, sku COLLATE "C", written_sku LIKE '''%' AS had_apostrophe, location COLLATE "C", quantity, units, skipped,
       CASE WHEN skipped IS NOT NULL THEN NULL
            WHEN found_width <> width
                THEN format('the header has %s cells and this row has %s: quote any cell that holds the delimiter, or delete the row',
                            width, found_width)
            WHEN sku IS NULL OR sku ~ '\n' THEN 'the SKU has a stray quote or a line break: remove it'
            WHEN sku ~ '^[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$' THEN 'the SKU was saved as a rounded number: export that column as text'
            WHEN CASE WHEN sku ~* '^((grand |sub)?totals?|sum):?$' THEN stock.available(sku, :'shop') IS NULL END
                THEN 'this is a total, not an item: delete the row'
            WHEN location IS NULL OR location ~ '\n' THEN 'the location has a stray quote or a line break: remove it'
            WHEN location = '' AND :'location_column' <> '' THEN 'the location is empty: fill it in, or set location'
            WHEN units IS NOT NULL THEN NULL
            WHEN quantity = '' THEN 'the quantity is empty: fill it in, or set empty=skip'
            WHEN is_negative THEN 'the quantity is negative: correct it, or set negative=zero'
            WHEN quantity ~ '^[0-9]+$' THEN 'the quantity is too large: correct it'
            ELSE 'write the quantity as a whole number, in digits only'
       END AS problem,
       unclosed, blank
FROM (SELECT *,
             CASE WHEN quantity ~ '^[0-9]{1,18}$' THEN quantity::bigint
                  WHEN quantity ~ '^''?\+?[0-9]{1,18}([.,](00?|0{4,}))?$' THEN substring(quantity FROM '[0-9]+')::bigint
                  WHEN is_negative AND :'negative' = 'zero' THEN 0 END AS units,
             CASE WHEN blank THEN 'without a SKU'
                  WHEN found_width <> width THEN NULL
                  WHEN sku = '' THEN 'without a SKU'
                  WHEN lower(quantity) = 'not stocked' THEN 'not stocked'
                  WHEN lower(quantity) = 'parent' THEN 'stocked by the parent product'
                  WHEN quantity = '' AND :'empty' = 'skip' THEN 'without a quantity' END AS skipped
      FROM (SELECT *, quantity ~ '^''?[-\u2212][0-9][0-9.,]*$' AS is_negative,
                   CASE WHEN written_sku LIKE '''%' THEN pg_temp.unpad(substr(written_sku, 2))
                        WHEN written_sku LIKE '="%"' THEN pg_temp.csv_value(substr(written_sku, 2))
                        ELSE written_sku END AS sku,
                   CASE written_location WHEN '' THEN pg_temp.unpad(:'location') ELSE written_location END AS location
            FROM (SELECT first_line AS line, width, cardinality(cells) AS found_width, cells IS NULL AS unclosed,
                         array_to_string(cells, '') ~ ('^(?:""|' || :'pad' || ')*$') AS blank,
                         pg_temp.csv_value(cells[sku_at]) AS written_sku,
                         coalesce(pg_temp.csv_value(cells[quantity_at]), cells[quantity_at]) AS quantity,
                         CASE WHEN location_at IS NULL THEN '' ELSE pg_temp.csv_value(cells[location_at]) END AS written_location
                  FROM csv_header h, pg_temp.csv_rows(delimiter, h.last_line, (SELECT max(n) FROM csv_line))
                  OFFSET 0) AS written
            WHERE NOT (blank AND found_width < 2) OR unclosed
            OFFSET 0) AS trimmed
      OFFSET 0) AS judged;

SELECT pg_temp.stop_if(bool_or(unclosed), format(
           'nothing was loaded: the row on line %s has an unclosed quote: close it, and write a quote inside a quoted cell as two',
           max(line))),
       pg_temp.stop_if(bool_and(blank) IS NOT FALSE, 'the file has no rows under its header')
FROM csv_count \gset
DROP TABLE csv_line, csv_header;
ANALYZE csv_count;


-- Rows that may mean another item, or the same one

-- The shop may have a SKU that really starts with an apostrophe, or that was loaded with one.
UPDATE csv_count c
SET sku = CASE WHEN had_apostrophe AND NOT has_both THEN twin.sku ELSE c.sku END,
    problem = CASE WHEN problem IS NOT NULL OR skipped IS NOT NULL THEN problem
                   WHEN had_apostrophe = has_both
                       THEN format(CASE WHEN has_both THEN 'the shop has both %s and %s: rename the one with the apostrophe'
                                        ELSE 'the shop has %s with an apostrophe: rename it to %s' END, twin.sku, c.sku) END
FROM (SELECT sku, EXISTS (SELECT FROM stock.levels plain WHERE plain.shop = l.shop AND plain.sku = substr(l.sku, 2)) AS has_both
      FROM stock.levels l WHERE shop = :'shop' AND sku LIKE '''%') AS twin
WHERE c.sku = substr(twin.sku, 2);

-- A spreadsheet saves 007 as 7.  If the shop has 007 and the file does not, 7 may mean either.
UPDATE csv_count c
SET problem = format('the SKU may be %s without its leading zeros: export that column as text, or list both', l.sku)
FROM stock.levels l
WHERE l.shop = :'shop' AND l.sku ~ '^0[0-9]+$' AND c.sku = ltrim(l.sku, '0') AND c.problem IS NULL AND c.skipped IS NULL
  AND NOT EXISTS (SELECT FROM csv_count listed WHERE listed.sku = l.sku);

-- Part of a sum is no count, so a refused row takes the others of its SKU and location with it.
UPDATE csv_count c
SET problem = CASE WHEN :'duplicates' = 'sum' THEN format('duplicate_sku: mend line %s, which belongs to this sum', refused_line)
                   ELSE format('duplicate_sku: also on line %s: keep one row, or set duplicates=sum%s',
                               CASE c.line WHEN first_line THEN last_line ELSE first_line END,
                               CASE :'location_column' WHEN '' THEN ' or location_column' END) END
FROM (SELECT sku, location, min(line) AS first_line, max(line) AS last_line,
             min(line) FILTER (WHERE problem IS NOT NULL) AS refused_line
      FROM csv_count WHERE skipped IS NULL GROUP BY sku, location HAVING count(*) > 1) AS d
WHERE (c.sku, c.location) = (d.sku, d.location) AND c.problem IS NULL AND c.skipped IS NULL
  AND (:'duplicates' <> 'sum' OR refused_line IS NOT NULL);


-- The calls

-- They go in SKU order, with all of an item's locations in one, which avoids deadlocks with orders.
CREATE TEMP TABLE csv_call AS
SELECT (rank() OVER (ORDER BY sku) - 1) / :rows_per_call AS batch, min(line) AS line, sku, location, sum(units) AS units,
       NULL::text AS problem
FROM csv_count WHERE problem IS NULL AND skipped IS NULL GROUP BY sku, location;
CREATE INDEX ON csv_call (batch, line);
ANALYZE csv_call;

-- Sends one batch and notes its refusals.  A trial is rolled back, which frees its items at once.
CREATE PROCEDURE pg_temp.send_batch(this_batch bigint, trial boolean) LANGUAGE plpgsql AS $$
DECLARE
    counts jsonb;
    lines bigint[];
    refusals jsonb;
BEGIN
    SELECT jsonb_agg(jsonb_build_object('sku', sku, 'quantity', units, 'location', nullif(location, '')) ORDER BY line),
           array_agg(line ORDER BY line)
    INTO counts, lines FROM pg_temp.csv_call WHERE batch = this_batch AND problem IS NULL;
    IF counts IS NULL THEN
        RETURN;
    END IF;

    -- The answers come in the order of the input, which leads back to the line.
    BEGIN
        SELECT jsonb_object_agg(lines[a.ordinality], a.outcome || coalesce(': ' || CASE a.outcome
                   WHEN 'unknown_sku' THEN 'correct the SKU, or set create_missing=on'
                   WHEN 'unknown_location' THEN format('correct "%s", or add it with stock.set_location', a.detail ->> 'location')
                   WHEN 'location_required' THEN 'the item is at several locations: set location or location_column'
                   WHEN 'stale_count' THEN 'the item has a newer count, or no ledger that far back: check counted_at, or set partial=on'
                   ELSE regexp_replace(a.detail ->> 'error', '^counts\[[0-9]+\]\.', '') END, ''))
        INTO refusals
        FROM pg_temp.csv_option o,
             stock.set_on_hand_batch(counts, o.counted_at, o.create_missing, shop => o.shop, reason => o.reason) WITH ORDINALITY AS a
        WHERE NOT a.ok;
        IF trial THEN
            RAISE SQLSTATE 'TRIAL';
        END IF;
    EXCEPTION WHEN SQLSTATE 'TRIAL' THEN
        NULL;
    END;

    UPDATE pg_temp.csv_call SET problem = refusals ->> line::text WHERE batch = this_batch AND refusals ? line::text;
END $$;

CREATE PROCEDURE pg_temp.send_all(trial boolean, commit_each boolean) LANGUAGE plpgsql AS $$
BEGIN
    FOR batch IN 0 .. (SELECT coalesce(max(c.batch), -1) FROM pg_temp.csv_call c) LOOP
        CALL pg_temp.send_batch(batch, trial);
        IF commit_each THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;

CREATE TEMP VIEW csv_refused AS
SELECT line, sku, quantity, problem FROM csv_count WHERE problem IS NOT NULL
UNION ALL
SELECT c.line, sku, quantity, sent.problem FROM csv_count c JOIN csv_call sent USING (sku, location)
WHERE sent.problem IS NOT NULL AND c.skipped IS NULL;

\if :in_batches
    COMMIT;
    CALL pg_temp.send_all(trial => true, commit_each => true);

    -- No trial saw the items that another would have created.
    UPDATE csv_call c
    SET problem = format('invalid: the SKU differs only in case from "%s" on line %s: spell them alike', first.sku, first.line)
    FROM (SELECT DISTINCT ON (lower(sku)) sku, line FROM csv_call WHERE problem IS NULL ORDER BY lower(sku), line) AS first
    WHERE :'create_missing' AND lower(c.sku) = lower(first.sku) AND c.sku <> first.sku AND c.problem IS NULL;

    SELECT :'partial' OR NOT EXISTS (TABLE csv_refused) AS passed \gset
    \if :passed
        \if :time_is_ours
            \warn 'checked; if this run is cut short, repeat it with counted_at=':counted_at
        \endif
        CALL pg_temp.send_all(trial => false, commit_each => true);
    \endif
    BEGIN;
\else
    CALL pg_temp.send_all(trial => false, commit_each => false);
    SELECT :'partial' OR NOT EXISTS (TABLE csv_refused) AS passed \gset
\endif


-- The report

ANALYZE csv_call;
SELECT count(*) AS refused, count(*) > 0 AS any_refused FROM csv_refused \gset
SELECT format('%s loaded, %s refused', sum(n) FILTER (WHERE skipped IS NULL) - :refused, :refused)
       || coalesce(', ' || sum(n) FILTER (WHERE skipped IS NOT NULL) || ' skipped ('
                   || string_agg(n || ' ' || skipped, ', ' ORDER BY skipped COLLATE "C") || ')', '') AS summary
FROM (SELECT skipped, count(*) FROM csv_count GROUP BY skipped UNION ALL SELECT NULL, 0) AS kind (skipped, n) \gset

\if :any_refused
    \set FETCH_COUNT 1000
    SELECT * FROM csv_refused ORDER BY line;
    \unset FETCH_COUNT
    SELECT pg_temp.stop_if(NOT :'passed', 'nothing was loaded: mend the rows listed, or set partial=on'),
           pg_temp.stop_if(NOT :'partial', :'summary' || ': the items listed changed after the check, and only they were left out') \gset
\endif

DROP VIEW csv_refused;
DROP TABLE csv_option, csv_count, csv_call;
DROP ROUTINE pg_temp.stop_if, pg_temp.unpad, pg_temp.csv_value, pg_temp.csv_rows, pg_temp.send_batch, pg_temp.send_all;
COMMIT;
\echo :summary
