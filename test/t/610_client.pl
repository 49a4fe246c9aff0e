# The Node client: its own tests by each way to a server, and its package.

use strict;
use warnings;

use Cwd      qw(getcwd);
use IPC::Run ();
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils;
use StockRouter;
use StockTest;
use Test::More;

my $client = getcwd() . '/clients/node';
-d "$client/node_modules" or die "run make test-setup first\n";

my $node   = start_node('client');
my $pooler = start_pgbouncer($node, users => ['checkout']);
create_router($node, 'router', [ $node->connstr('postgres') ]);
$node->safe_psql('postgres', 'CREATE ROLE checkout LOGIN');
$node->safe_psql($_, q{SELECT stock.grant_access('checkout', 'sell')}) for qw(postgres router);

my $superuser = getpwuid $>;
local $ENV{SHARD} =
  encode_json({ host => $node->host, port => $node->port, database => 'postgres', user => $superuser });

# Each test of a file becomes one here.
sub run_file
{
	my ($route, $file) = @_;
	local $ENV{ROUTE} = $route;
	my $passed = IPC::Run::run([ 'node', '--test-reporter=tap', "$client/test/$file.js" ], '&>', \my $output);
	ok(!$1, "$route: $2") while $output =~ /^(not )?ok \d+ - ([^#\n]*)$/mg;
	return ok($passed && $output =~ /^ok 1 /m, "$route: $file.js ends well") || diag $output;
}

for (
	[ 'direct',    $node,   'postgres', qw(calls gather faults) ],
	[ 'pgbouncer', $pooler, 'postgres', qw(calls gather faults) ],
	[ 'router',    $node,   'router',   qw(calls gather) ])
{
	my ($route, $server, $dbname, @files) = @$_;
	local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} = ($server->host, $server->port, 'checkout', $dbname);
	run_file($route, $_) for @files;
}

subtest "the package runs its README's example" => sub {
	my $folder = PostgreSQL::Test::Utils::tempdir_short();
	my $run    = sub {
		my ($output, $errors);
		IPC::Run::run([@_], '>', \$output, '2>', \$errors, init => sub { chdir $folder or die "chdir: $!\n" })
		  or die "@_ failed: $errors\n";
		return $output;
	};
	local @ENV{qw(npm_config_offline npm_config_update_notifier)} = qw(true false);
	local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} = ($node->host, $node->port, $superuser, 'postgres');

	# pg comes from the checkout, so that the test needs no registry.
	chomp(my $tarball = $run->(qw(npm pack --silent), $client));
	$run->(qw(npm install --install-links=false --ignore-scripts --no-audit --prefix .), "./$tarball", "$client/node_modules/pg");

	my $readme = slurp_file("$folder/node_modules/pg-stock/README.md");
	my ($example, $shown) = $readme =~ /^```js\n(.*?)^```\n```text\n(.*?)^```$/ms;
	append_to_file("$folder/example.mjs", $example);
	is($run->(qw(node example.mjs)), $shown, 'it prints what the README shows');
	like($readme, qr/\Q$tarball\E/, 'the README names the file');
	ok(-f "$folder/node_modules/pg-stock/index.d.ts", 'the types are packed');
};

done_testing;
