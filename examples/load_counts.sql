-- Loads a warehouse count from a CSV file on standard input:
--
--     psql -Xq -f load_counts.sql -v counted_at='2025-03-01 06:00+01' < counts.csv
--
-- The file is copied as lines of text and split here, because COPY alone stops
-- at a blank row and cannot find a delimiter or a column by itself.  No cell is
-- ever cast, so 007 stays 007 and 1.000 never becomes 1.
-- docs/warehouse.md describes the variables.

\set ON_ERROR_STOP on

\if :{?shop} \else \set shop default \endif
\if :{?counted_at} \else \set counted_at '' \endif
\if :{?create_missing} \else \set create_missing off \endif
\if :{?partial} \else \set partial off \endif
\if :{?sku_column} \else \set sku_column sku \endif
\if :{?quantity_column} \else \set quantity_column quantity \endif
\if :{?encoding} \else \set encoding UTF8 \endif

BEGIN;

-- Control characters as delimiter and quote leave each line in one piece.
CREATE TEMP TABLE csv_line (n bigint GENERATED ALWAYS AS IDENTITY, line text) ON COMMIT DROP;
\set terminal_encoding :ENCODING
\encoding :encoding
\copy csv_line (line) FROM pstdin WITH (FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02', FORCE_NOT_NULL (line))
\encoding :terminal_encoding

-- Takes spaces, no-break spaces and a byte order mark off both ends.
CREATE FUNCTION pg_temp.unpad(cell text) RETURNS text LANGUAGE sql
RETURN regexp_replace(cell, '^[\s\u00a0\ufeff]+|[\s\u00a0\ufeff]+$', '', 'g');

-- Splits CSV text into rows.  A quoted cell may hold delimiters and line breaks.
CREATE FUNCTION pg_temp.csv_rows(csv text, delimiter text)
RETURNS TABLE (lines_before bigint, cells text[]) LANGUAGE sql
BEGIN ATOMIC
    WITH token AS (
        SELECT i, m[1] AS quoted, m[2] AS bare, m[3] = E'\n' AS ends_row,
               length(concat(m[1], m[3])) - length(replace(concat(m[1], m[3]), E'\n', '')) AS breaks
        FROM regexp_matches(csv || E'\n',
                            format('(?:[ \ufeff]*"((?:[^"]|"")*)" *|([^%1$s\n]*))([%1$s\n])', delimiter),
                            'g') WITH ORDINALITY AS t (m, i)
    ), cell AS (
        SELECT i, pg_temp.unpad(coalesce(replace(quoted, '""', '"'), bare)) AS value,
               count(*) FILTER (WHERE ends_row) OVER earlier AS row_number,
               coalesce(sum(breaks) OVER earlier, 0) AS breaks_before
        FROM token
        WINDOW earlier AS (ORDER BY i ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
    SELECT min(breaks_before), array_agg(value ORDER BY i) FROM cell GROUP BY row_number;
END;

CREATE FUNCTION pg_temp.stop_if(condition boolean, message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF condition THEN
        RAISE EXCEPTION '%', message;
    END IF;
END $$;
\set SHOW_CONTEXT never

-- The header is the first line that names both columns, once each.
CREATE TEMP TABLE csv_header ON COMMIT DROP AS
SELECT n, delimiter, cardinality(cells) AS width, sku_at[1], quantity_at[1]
FROM (SELECT n, line FROM csv_line ORDER BY n LIMIT 50) AS top,
     unnest(ARRAY[',', ';', E'\t', '|']) AS delimiter,
     pg_temp.csv_rows(lower(line), delimiter),
     array_positions(cells, lower(:'sku_column')) AS sku_at,
     array_positions(cells, lower(:'quantity_column')) AS quantity_at
WHERE cardinality(sku_at) = 1 AND cardinality(quantity_at) = 1 AND sku_at <> quantity_at
ORDER BY n LIMIT 1;

SELECT pg_temp.stop_if(NOT EXISTS (TABLE csv_header), format(
    'found no header with one column "%s" and one column "%s": add it, or set sku_column and quantity_column',
    :'sku_column', :'quantity_column')) \gset

-- 12.0 and 12,00 mean 12 everywhere.  12.000 does not, so it is left to be refused.
CREATE TEMP TABLE csv_count ON COMMIT DROP AS
SELECT h.n + 1 + lines_before AS line, sku, quantity,
       CASE WHEN cardinality(cells) <> width
                THEN format('the header has %s cells and this row has %s', width, cardinality(cells))
            WHEN sku ~ '^[0-9]([.,][0-9]+)?E\+[0-9]+$' THEN 'the SKU was saved as a rounded number'
            WHEN sku ~ '^"|\n' THEN 'the SKU has an unclosed quote or a line break'
            WHEN sku ~* '^((grand |sub)?totals?|sum):?$' AND stock.available(sku, :'shop') IS NULL
                THEN 'this is a total, not an item'
            WHEN quantity !~ '^[0-9]+$' THEN 'write the quantity as digits only'
       END AS problem
FROM csv_header h,
     pg_temp.csv_rows((SELECT string_agg(l.line, E'\n' ORDER BY l.n) FROM csv_line l WHERE l.n > h.n),
                      delimiter),
     LATERAL (SELECT cells[sku_at], regexp_replace(cells[quantity_at], '^([0-9]+)[.,]00?$', '\1')) AS v (sku, quantity)
WHERE '' <> ANY (cells);

SELECT pg_temp.stop_if(NOT EXISTS (TABLE csv_count), 'the file has no rows under its header') \gset

-- A spreadsheet saves 007 as 7.  If the shop has 007 and the file does not, 7 may mean either.
ANALYZE csv_count;
UPDATE csv_count c
SET problem = format('the SKU may be %s without its leading zeros', l.sku)
FROM stock.levels l
WHERE l.shop = :'shop' AND l.sku ~ '^0[0-9]+$' AND c.sku = ltrim(l.sku, '0') AND c.problem IS NULL
  AND NOT EXISTS (SELECT FROM csv_count listed WHERE listed.sku = l.sku);

-- The one call.  It answers in the order of its input, which leads back to the line.
WITH sent AS (
    SELECT row_number() OVER (ORDER BY line) AS i, * FROM csv_count WHERE problem IS NULL
), batch AS (
    SELECT jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity) ORDER BY i) AS counts
    FROM sent HAVING count(*) > 0
), answer AS MATERIALIZED (
    SELECT a.*
    FROM batch, stock.set_on_hand_batch(counts, nullif(:'counted_at', '')::timestamptz,
                                        :'create_missing', shop => :'shop') WITH ORDINALITY AS a
)
UPDATE csv_count c
SET problem = concat_ws(': ', answer.outcome, answer.detail ->> 'error')
FROM sent JOIN answer ON answer.ordinality = sent.i
WHERE c.line = sent.line AND NOT answer.ok;

SELECT count(*) - count(problem) AS loaded, count(problem) AS refused, count(problem) > 0 AS any_refused
FROM csv_count \gset

\if :any_refused
    SELECT line, sku, quantity, problem FROM csv_count WHERE problem IS NOT NULL ORDER BY line;
    SELECT pg_temp.stop_if(NOT :'partial', 'nothing was loaded: mend the rows listed, or set partial=on') \gset
\endif

DROP FUNCTION pg_temp.csv_rows, pg_temp.unpad, pg_temp.stop_if;
COMMIT;
\echo :loaded loaded, :refused refused
