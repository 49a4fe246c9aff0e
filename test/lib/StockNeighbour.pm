package StockNeighbour;

# A role, "neighbour", that may create objects in the schema stock and has some there.

use strict;
use warnings;

use Exporter qw(import);
use StockFaults;

our @EXPORT = qw(move_in neighbours_privileges);

# The functions and operators raise an error if they are ever run.  Each either matches a
# usual pair of types better than pg_catalog's does, or shares its name with one of stock's.
my $OBJECTS = <<'SQL';
CREATE TABLE stock.own_table (shop text, id serial);
CREATE VIEW stock.own_view AS TABLE stock.own_table;
CREATE FUNCTION stock.own_function() RETURNS integer LANGUAGE sql RETURN 1;
GRANT SELECT ON stock.own_table, stock.own_view, stock.own_table_id_seq TO PUBLIC, guest;
GRANT EXECUTE ON FUNCTION stock.own_function TO guest;
DO $$
DECLARE
    body CONSTANT text := $b$LANGUAGE plpgsql AS 'BEGIN RAISE ''the neighbour''''s code ran''; END'$b$;
    types text[];
    signature text;
BEGIN
    FOREACH types SLICE 1 IN ARRAY '{{oid, regclass}, {oid, regnamespace}, {oid, integer}, {text, varchar}}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION stock.own_equal(%s, %s) RETURNS boolean %s', types[1], types[2], body);
        EXECUTE format('CREATE OPERATOR stock.= (LEFTARG = %s, RIGHTARG = %s, FUNCTION = stock.own_equal)',
                       types[1], types[2]);
    END LOOP;
    FOREACH signature IN ARRAY ARRAY['revoke_access(name)', 'revoke_access(VARIADIC text[])', 'available(varchar)',
                                     'create_item(sku text, quantity integer, shop text)', 'shard_of(name)',
                                     'worker_state(integer)', 'pg_extension_config_dump(oid, text)'] LOOP
        EXECUTE format('CREATE FUNCTION stock.%s RETURNS integer %s', signature, body);
    END LOOP;
END
$$;
SQL

# move_in(HANDLE) needs the schema, and the roles neighbour and guest.
sub move_in
{
	my ($dbh) = @_;
	$dbh->do('GRANT ALL ON SCHEMA stock TO neighbour; GRANT USAGE ON SCHEMA stock TO guest');
	$dbh->do("SET ROLE neighbour; $OBJECTS RESET ROLE");
	return;
}

# The schema and all that the neighbour owns, with their privileges.
sub neighbours_privileges
{
	my ($dbh) = @_;
	return rows(
		$dbh, q{
		SELECT relname::text, relacl::text FROM pg_class WHERE relowner = 'neighbour'::regrole
		UNION ALL
		SELECT oid::regprocedure::text, proacl::text FROM pg_proc WHERE proowner = 'neighbour'::regrole
		UNION ALL
		SELECT nspname, acl::text FROM pg_namespace, unnest(nspacl) acl WHERE nspname = 'stock'
		ORDER BY 1, 2});
}

1;
