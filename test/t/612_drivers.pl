# Runs the lines that docs/clients.md shows for other drivers, and falls into the traps that it names.

use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use IPC::Run    ();
use PostgreSQL::Test::Utils;
use StockFaults;
use StockTest;
use Test::More;

my $guide = slurp_file('docs/clients.md');
-d 'test/drivers/node_modules' or die "run make test-setup first\n";

# JDBC cannot use a socket.  Any user of the machine can reach the port, so it asks for a password.
my $password = sha256_hex(join ' ', map { rand } 1 .. 4);
my $node     = new_node('drivers', conf => "listen_addresses = '127.0.0.1'");
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all all trust\nhost all app 127.0.0.1/32 scram-sha-256");
$node->start;
$node->safe_psql('postgres', <<"SQL");
CREATE EXTENSION stock;
CREATE ROLE app LOGIN PASSWORD '$password';
SELECT stock.grant_access('app', 'admin');
SELECT stock.create_item('MUG', 100), stock.create_item('TEE', 5), stock.create_item('MUG', 100, 'acme');
SELECT stock.subscribe('capped');
SELECT stock.place_order('event-' || n, 'MUG') FROM generate_series(1, 3) n;
SQL
my $dbh = connect_to($node);
local @ENV{qw(PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE)} = ('127.0.0.1', $node->port, 'app', $password, 'postgres');

# The programs are completed in a folder of their own, beside a link to their packages.
my $folder = PostgreSQL::Test::Utils::tempdir('drivers');
system_or_bail('cp', map({ "test/drivers/$_" } qw(package.json schema.prisma)), $folder);
system_or_bail('ln', '-sr', 'test/drivers/node_modules', $folder);

sub output_of
{
	my @command = @_;
	my ($output, $errors);
	IPC::Run::run(\@command, '>', \$output, '2>', \$errors, init => sub { chdir $folder or die "chdir: $!\n" })
	  or diag "@command failed: $errors";
	return $output;
}

sub run_section
{
	my ($heading, $file, @command) = @_;
	my ($lines) = $guide =~ /^### \Q$heading\E\n\n```\w+\n(.*?)^```$/ms or die "the guide has no lines for $heading\n";
	append_to_file("$folder/$file", slurp_file("test/drivers/$file") =~ s{^ *(?://|\#) GUIDE\n}{$lines}mr);
	return output_of(@command, $file);
}

is( run_section('JDBC', 'Jdbc.java', qw(java -XX:TieredStopAtLevel=1 -cp /usr/share/java/postgresql.jar)),
	"ok\nno cast: 42883\nevent\n", 'JDBC');
is(value($dbh, 'SELECT backlog FROM stock.subscribers'), 0, 'a row cap showed one event of three, and lost the others');

is(run_section('SQLAlchemy', 'alchemy.py', '/usr/bin/python3'),
	"ok\nuncommitted: ok\nparameter seen: False\n", 'SQLAlchemy');
is_deeply(rows($dbh, q{SELECT order_key, shop FROM stock.orders WHERE order_key IN ('keyword', 'uncommitted')}),
	['keyword|default'], 'func sold from the wrong shop, and the order without a commit is gone');

{
	# Prisma is to reach no other host.  It would fetch its engine for migrations, and look for updates.
	local @ENV{qw(PRISMA_SCHEMA_ENGINE_BINARY CHECKPOINT_DISABLE)} = ('/bin/true', 1);
	output_of(qw(node node_modules/.bin/prisma generate --no-hints --schema schema.prisma));
	is(run_section('Prisma', 'prisma.js', 'node'), <<~'END', 'Prisma');
		ok
		interval: Failed to deserialize
		afterwards: [ { allowed: false } ]
		void: Failed to deserialize
		executed: 1
		bigint: [ { available: 5n } ]
		END
}

is(run_section('postgres.js', 'postgres.js', 'node'), <<~'END', 'postgres.js');
	ok
	stringified: 22023
	undefined: UNDEFINED_VALUE
	bigint: { available: '5' }
	END

is_deeply(
	rows($dbh, q{SELECT order_key, quantity FROM stock.order_lines WHERE shop = 'acme' ORDER BY 1}),
	[ map { "$_-1|2" } qw(java postgres prisma python) ],
	"each of the guide's orders is in the shop that it named");
done_testing;
