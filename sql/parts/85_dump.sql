-- pg_dump saves the contents of every table and sequence.
DO $$
DECLARE
    own record;
BEGIN
    FOR own IN SELECT * FROM ({{members}}) m WHERE m.schema = 'stock' AND m.type IN ('table', 'sequence') LOOP
        PERFORM pg_extension_config_dump(own.objid, '');
    END LOOP;
END
$$;
