# What scripts/setup decides, on made-up machines.  Each is a directory, and its
# usr/bin is the whole PATH.  Its apt-get unpacks packages of empty files, laid out
# as in Debian's, so nothing is really installed.

use strict;
use warnings;

use Cwd            qw(getcwd);
use File::Basename qw(dirname);
use File::Path     qw(make_path);
use IPC::Run       ();
use PostgreSQL::Test::Utils;
use StockInstall;
use Test::More;

my $setup = getcwd() . '/scripts/setup';
my @tools = qw(gcc libc6-dev make perl);
my $cp    = run_in('.', qw(sh -c), 'command -v cp');

# The programs that every machine has
my %system = (
	'usr/bin/dpkg-query' => '[ -e "$MACHINE/installed/$4" ] && echo installed',
	'usr/bin/apt-cache'  => '[ -e "$MACHINE/updated" ] && echo "  Depends: postgresql-$SHIPPED"',
	'usr/bin/apt-get'    => <<~"END",
		shift 3
		[ "\$1" = install ] || { : >"\$MACHINE/updated"; exit; }
		shift 3
		echo "\$*" >>"\$MACHINE/requests"
		for package; do
			$cp -R "\$MACHINE/archive/\$package/." "\$MACHINE" || exit 100
		done
		END
	'usr/bin/sudo' => '[ "$1" = -n ] || exec "$@"');

sub write_programs
{
	my ($root, %programs) = @_;
	for my $name (keys %programs)
	{
		my $path = "$root/$name";
		make_path(dirname($path));
		unlink $path;
		append_to_file($path, "#!/bin/sh\n$programs{$name}\n");
		chmod 0755, $path or die "chmod: $!";
	}
	return;
}

sub pg_config
{
	my ($major, $prefix) = @_;
	$prefix //= "usr/lib/postgresql/$major";
	return <<~"END";
		case \$1 in
		--version) echo 'PostgreSQL $major.2 (Debian)' ;;
		--bindir) echo "\$MACHINE/$prefix/bin" ;;
		--pgxs) echo "\$MACHINE/$prefix/pgxs.mk" ;;
		--includedir-server) echo "\$MACHINE/$prefix/include" ;;
		--sharedir) echo "\$MACHINE/$prefix/share" ;;
		esac
		END
}

# Returns the files of each package of a server, by the package's name.
sub server_packages
{
	my ($major, $prefix) = @_;
	$prefix //= "usr/lib/postgresql/$major";

	# As Debian's does, this one answers for the newest client.
	my $wrapper = 'for found in "$MACHINE"/usr/lib/postgresql/*/bin/pg_config; do :; done; exec "$found" "$@"';
	my %client  = (
		"$prefix/bin/pg_config" => pg_config($major, $prefix),
		map { ("$prefix/$_" => '') } qw(bin/psql bin/createdb pgxs.mk));
	return (
		"postgresql-client-$major" => \%client,
		"postgresql-$major"        => {
			%client,
			'usr/bin/pg_config' => $wrapper,
			map { ("$prefix/bin/$_" => '') } qw(postgres initdb pg_ctl pgbench)
		},
		"postgresql-server-dev-$major" =>
		  { %client, 'usr/bin/pg_config' => $wrapper, "$prefix/include/postgres.h" => '' },
		"postgresql-$major-plproxy" => { "$prefix/share/extension/plproxy.control" => '' });
}

my %packages = (
	(map { server_packages($_) } 13, 16, 17),
	(map { ($_ => { "usr/bin/$_" => '' }) } qw(make perl)),
	'gcc'             => { 'usr/bin/gcc'               => '[ -e "$MACHINE/stdio.h" ]' },
	'libc6-dev'       => { 'stdio.h'                   => '' },
	'libpq-dev'       => { 'usr/bin/pg_config'         => pg_config(16) },
	'python3-psycopg' => { 'installed/python3-psycopg' => '' });

sub server
{
	my ($major) = @_;
	return map { "postgresql-$_" } $major, "client-$major", "server-dev-$major";
}

# machine(PACKAGE...) has these packages.  Its distribution ships PostgreSQL 16.
sub machine
{
	my (@installed) = @_;
	my $root = scratch_dir();
	write_programs($root, %system, map { %{ $packages{$_} } } @installed);
	write_programs("$root/archive/$_", %{ $packages{$_} }) for keys %packages;
	for my $program (qw(bash dirname env grep id sed sort tr true))
	{
		symlink run_in('.', qw(bash -c), "type -P $program"), "$root/usr/bin/$program" or die "symlink: $!";
	}
	return $root;
}

# run_setup(MACHINE, groups => [...], VARIABLE => ...) returns the exit status, the
# messages, and the packages that apt-get was asked for.
sub run_setup
{
	my ($root, %options) = @_;
	my $groups = delete $options{groups} // [];
	local %ENV = (PATH => "$root/usr/bin", MACHINE => $root, SHIPPED => 16, %options);
	unlink "$root/requests";
	IPC::Run::run([ $setup, @$groups ], \undef, '>&', \my $said);
	return ($? >> 8, $said, [ -e "$root/requests" ? sort split ' ', slurp_file("$root/requests") : () ]);
}

# installs(NAME, MACHINE, [PACKAGE...], OPTION...): and a second run finds nothing to do.
sub installs
{
	my ($name, $root, $expected, @options) = @_;
	is_deeply(
		[ map { run_setup($root, @options) } 1, 2 ],
		[ 0, '', [ sort @$expected ], 0, '', [] ], $name);
	return;
}

# refuses(NAME, MACHINE, MESSAGE, OPTION...): and it installs nothing.
sub refuses
{
	my ($name, $root, $message, @options) = @_;
	my ($status, $said, $requested) = run_setup($root, @options);
	is_deeply([ $status, $requested ], [ 1, [] ], "$name: stops");
	like($said, $message, "$name: says why");
	return;
}

subtest 'it installs what is missing, and nothing else' => sub {
	installs('a bare machine',     machine(),                   [ @tools, server(16) ]);
	installs('a complete machine', machine(@tools, server(16)), []);
	installs('only libpq-dev',     machine(@tools, 'libpq-dev'), [ server(16) ]);
	installs('only a client',      machine(@tools, 'postgresql-client-16'), [ server(16) ]);
	installs(
		'a client and libpq-dev',
		machine(@tools, qw(postgresql-client-16 libpq-dev)),
		[qw(postgresql-16 postgresql-server-dev-16)]);
	installs(
		'a server and libpq-dev, but no headers',
		machine(@tools, qw(libpq-dev postgresql-16)),
		['postgresql-server-dev-16']);
	installs('headers but no server', machine(@tools, 'postgresql-server-dev-16'), ['postgresql-16']);
	for my $tool (qw(libc6-dev make perl))
	{
		installs("all but $tool", machine((grep { $_ ne $tool } @tools), server(16)), [$tool]);
	}
	installs(
		'further groups',
		machine(@tools, server(16)),
		[qw(postgresql-16-plproxy python3-psycopg)],
		groups => [qw(base demo router)]);
};

subtest 'it keeps to the version that the build will use' => sub {
	installs('another than the distribution\'s', machine(@tools, 'postgresql-17'), ['postgresql-server-dev-17']);
	installs('a newer client beside a complete server',
		machine(@tools, server(16), 'postgresql-client-17'),
		[qw(postgresql-17 postgresql-server-dev-17)]);
	installs('only a newer client, which no pg_config shows at first',
		machine(@tools, 'postgresql-client-17'),
		[ server(16), qw(postgresql-17 postgresql-server-dev-17) ]);
	installs('only a server that is too old', machine(@tools, server(13)), [ server(16) ]);

	my $root = machine(@tools, server(17));
	installs('one that PG_CONFIG names before it exists',
		$root, [ server(16) ], PG_CONFIG => "$root/usr/lib/postgresql/16/bin/pg_config");

	$root = machine(@tools, server(13));
	refuses('PG_CONFIG names one that is too old',
		$root, qr/14 or later, not 13/, PG_CONFIG => "$root/usr/lib/postgresql/13/bin/pg_config");
	refuses('the distribution\'s is too old', machine(@tools), qr/14 or later, not 13/, SHIPPED => 13);
	refuses('PG_CONFIG names nothing', $root, qr/"pg_confg", which does not run/, PG_CONFIG => 'pg_confg');
};

subtest 'a server that is not from a package' => sub {
	my %own  = server_packages(18, 'opt/pg');
	my $root = machine(qw(gcc libc6-dev perl));
	my @own  = (PG_CONFIG => "$root/opt/pg/bin/pg_config");

	write_programs($root, %{ $own{'postgresql-18'} });
	refuses('without headers', $root, qr/lacks .*: postgresql-server-dev-18\n.*PG_CONFIG/, @own);
	write_programs($root, %{ $own{'postgresql-server-dev-18'} });
	installs('with them, only tools are installed', $root, ['make'], @own);

	my ($status, $said, $requested) = run_setup($root, @own, groups => ['router']);
	is_deeply([ $status, $requested ], [ 0, [] ], 'without an extension, it installs nothing and goes on');
	like($said, qr/lacks .*: postgresql-18-plproxy$/, 'with a warning');
};

subtest 'where it cannot install' => sub {
	my $root = machine(@tools, 'postgresql-16');
	write_programs($root, 'usr/bin/sudo' => 'exit 1');
	refuses(
		'sudo wants a password',
		$root,
		qr/missing: postgresql-server-dev-16 python3-psycopg\n.*^ +\Q$setup\E base demo/ms,
		groups => [qw(base demo)]);
	refuses('and PG_CONFIG is set',
		$root, qr/ env PG_CONFIG=\S+16\S+ \Q$setup\E base/,
		PG_CONFIG => "$root/usr/lib/postgresql/16/bin/pg_config");
	refuses('an unknown group', $root, qr/no group "bas\."/, groups => ['bas.']);

	unlink "$root/usr/bin/apt-get";
	my ($status, $said) = run_setup($root);
	is($status, 0, 'without apt, it lets the build try');
	like($said, qr/likes of: postgresql-server-dev-16$/, 'and names what it missed');

	($status, $said) = run_setup(machine(@tools), SHIPPED => 15);
	is($status, 1, 'a failure of apt is a failure');
	like($said, qr/apt could not install: postgresql-15 /, 'that names the packages');

	$root = machine(@tools, 'postgresql-16');
	unlink "$root/archive/postgresql-server-dev-16/usr/lib/postgresql/16/include/postgres.h";
	($status, $said) = run_setup($root);
	is($status, 1, 'so is a package that does not bring its files');
	like($said, qr/files are not found: postgresql-server-dev-16$/, 'which is named too');
};

done_testing;
