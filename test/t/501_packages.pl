# The three ways to install: the PGXN archive, the Debian package and a clone.
# Each goes into a server of its own, and ends in a paid order and an expired one.
use strict;
use warnings;

use File::Copy qw(copy);
use File::Path qw(make_path);
use IPC::Run   ();
use JSON::PP   qw(decode_json);
use PostgreSQL::Test::Utils;
use StockInstall;
use StockTest;
use Test::More;

my $repository = commit_checkout();
my $version    = version_of('stock.control');
my $meta       = decode_json(slurp_file('META.json'));

sub available_extensions
{
	my ($node) = @_;
	return $node->safe_psql('postgres',
		q(SELECT string_agg(name || ' ' || default_version, ', ' ORDER BY name)
		  FROM pg_available_extensions WHERE name LIKE 'stock%'));
}

sub check_sale
{
	my ($name, $node) = @_;
	$node->safe_psql(
		'postgres', q{
		CREATE EXTENSION stock;
		SELECT * FROM stock.create_item('mug', 10);
		SELECT * FROM stock.place_order('kept', 'mug', 2);
		SELECT * FROM stock.confirm_payment('kept', 'receipt');
		SELECT * FROM stock.place_order('abandoned', 'mug', 3, ttl => '50 ms');
	});

	my $dbh = connect_to($node);
	wait_for_query($dbh, q(SELECT status <> 'pending' FROM stock.orders WHERE order_key = 'abandoned'));
	is_deeply(
		$dbh->selectall_arrayref('SELECT order_key, status, cancel_reason FROM stock.orders ORDER BY 1'),
		[ [ 'abandoned', 'cancelled', 'expired' ], [ 'kept', 'paid', undef ] ],
		"$name: one order is paid, and the worker has expired the other");
	is($dbh->selectrow_array(q(SELECT stock.available('mug'))), 8, "$name: the expired units are back");
	audit_is_empty($node, "$name: the audit is empty");
	return;
}

sub check_loader
{
	my ($name, $node, $server) = @_;
	my $loader = run_in('.', $server->{pg_config}, '--sharedir') . '/extension/load_counts.sql';
	IPC::Run::run([ qw(psql -Xq -f), $loader, '-d', $node->connstr('postgres') ], '<', \"sku,quantity\nmug,7\n", '&>', \my $output);
	is($output, "1 loaded, 0 refused\n", "$name: the installed loader takes a count");
	return;
}

# check_install(NAME, CODE): CODE installs stock into the server that it is given.
sub check_install
{
	my ($name, $install) = @_;
	my $server = bare_server();
	my $node   = new_node($name, install_path => $server->{install_path}, preload => 0);
	$node->start;
	is(available_extensions($node), '', "$name: the server starts out without stock");

	$install->($server);
	is( available_extensions($node),
		join(', ', map { "$_ $meta->{provides}{$_}{version}" } sort keys %{ $meta->{provides} }),
		"$name: installs the extensions that META.json lists");

	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'stock'");
	$node->restart;
	check_sale($name, $node);
	check_loader($name, $node, $server);
	$node->stop;
	return $server;
}

subtest 'META.json follows version 1 of the PGXN specification' => sub {
	ok($meta->{$_}, "it has $_") for qw(name abstract maintainer license provides meta-spec version);
	is($meta->{'meta-spec'}{version}, '1.0.0', 'it names that version');
	like($meta->{version}, qr/^\d+\.\d+\.\d+$/, 'its version is a semantic one');
	is($meta->{version}, $version, 'and that of stock.control');
	for my $extension (values %{ $meta->{provides} })
	{
		is($extension->{version}, version_of($extension->{file}), "it agrees with $extension->{file}");
		ok(-f $extension->{docfile}, "$extension->{docfile} exists");
	}
};

check_install(
	pgxn => sub {
		my ($server) = @_;
		run_in($repository, qw(make dist));

		# pgxn takes this directory as the measure of whether it may install.
		make_path(run_in('.', $server->{pg_config}, '--libdir'));
		run_in(scratch_dir(), qw(pgxn install --nosudo --pg_config),
			$server->{pg_config}, "$repository/dist/stock-$version.zip");
	});

my $clone      = scratch_dir();
my $from_clone = check_install(
	clone => sub {
		my ($server) = @_;
		run_in($clone, qw(git clone --quiet), "file://$repository", '.');
		make_install($clone, $server);
	});
is(run_in($clone, qw(git status --porcelain)), '', 'git ignores all that a build makes');
run_in($clone, qw(make uninstall clean), "PG_CONFIG=$from_clone->{pg_config}");
is(run_in($from_clone->{root}, qw(find . ! -type d -name stock* -o -name load_counts.sql)), '', 'make uninstall removes every file');
is(run_in($clone, qw(git status --porcelain --ignored)), '', 'make clean removes all that was built');

SKIP:
{
	my ($major) = $ENV{STOCK_ORIGINAL} =~ m{^/usr/lib/postgresql/(\d+)/};
	skip 'the server is not from a Debian package', 1 unless $major;

	check_install(
		deb => sub {
			my ($server) = @_;
			run_in($repository, qw(make deb));

			# With a copy of the system's list of packages, dpkg checks the dependencies.
			make_path(map { "$server->{root}/var/lib/dpkg/$_" } qw(info updates));
			copy('/var/lib/dpkg/status', "$server->{root}/var/lib/dpkg") or die "copy: $!";
			local $ENV{PATH} = "$ENV{PATH}:/sbin";
			run_in($server->{root}, 'dpkg', "--root=$server->{root}",
				qw(--force-not-root --log=dpkg.log --install),
				glob "$repository/dist/postgresql-$major-stock_$version-*.deb");
		});
}

done_testing;
