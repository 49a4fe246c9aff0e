package StockTest;

# What every TAP test needs: a server with stock in it, connections to it, ways
# to wait, concurrent clients and PgBouncer.

use strict;
use warnings;

use Carp qw(croak);
use DBI;
use Exporter qw(import);
use IPC::Run ();
use POSIX    ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Storable qw(nstore retrieve);
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT = qw(
  new_node start_node connect_to wait_until wait_for_query audit_is_empty indexes_are_whole
  spawn_clients collect_clients run_clients start_pgbouncer
);

my $test_pid = $$;
my %running_clients;
my @poolers;

# Die on a signal, so that the END blocks stop the servers.
use sigtrap qw(die INT TERM HUP);

# PostgreSQL's modules send STDERR to a file, where the reason for dying is easily missed.
$SIG{__DIE__} //= sub { diag("died: @_") unless $^S // 1 };    ## no critic (RequireLocalizedPunctuationVars)

# new_node(NAME, conf => TEXT, preload => 0, install_path => DIR, OPTION => ...) returns
# a node that is not yet started.  The other options go to PostgreSQL::Test::Cluster's init.
sub new_node
{
	my ($name, %options) = @_;
	my $conf    = delete $options{conf}    // '';
	my $preload = delete $options{preload} // 1;
	$options{extra} //= [ '--encoding=UTF8', '--no-locale' ];

	my $node = PostgreSQL::Test::Cluster->new($name, install_path => delete $options{install_path});
	$node->init(%options);

	# Undo the defaults of init that do not suit a server under load.
	$node->append_conf('postgresql.conf',
		"log_statement = none\nmax_connections = 100\nshared_buffers = 64MB");
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'stock'") if $preload;
	$node->append_conf('postgresql.conf', $conf);
	return $node;
}

# Like new_node, but the node runs and has the extension in its database "postgres".
sub start_node
{
	my ($name, %options) = @_;
	my $node = new_node($name, %options);
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION stock');
	return $node;
}

# connect_to(NODE or POOLER, dbname => ..., user => ..., DBI ATTRIBUTE => ...) returns
# a DBI handle that autocommits and dies on an error.
sub connect_to
{
	my ($server, %options) = @_;
	my $dbname = delete $options{dbname} // 'postgres';
	my $user   = delete $options{user}   // '';
	return DBI->connect('dbi:Pg:' . $server->connstr($dbname), $user, '',
		{ AutoCommit => 1, RaiseError => 1, PrintError => 0, AutoInactiveDestroy => 1, %options });
}

# wait_until(WHAT, CODE) returns the first true value of CODE, or dies after the
# usual timeout of PostgreSQL's tests.
sub wait_until
{
	my ($what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	while (time < $deadline)
	{
		my $value = $condition->();
		return $value if $value;
		sleep 0.02;
	}
	croak "timed out waiting for $what";
}

# wait_for_query(HANDLE, SQL, PARAMETER...) waits until the query's first value is true.
sub wait_for_query
{
	my ($dbh, $sql, @parameters) = @_;
	return wait_until($sql, sub { ($dbh->selectrow_array($sql, undef, @parameters))[0] });
}

# audit_is_empty(NODE, TEST NAME, DATABASE) is one test.
sub audit_is_empty
{
	my ($node, $name, $dbname) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	return is($node->safe_psql($dbname // 'postgres', 'SELECT * FROM stock.audit()'),
		'', $name // 'the audit is empty');
}

# indexes_are_whole(NODE, TEST NAME, DATABASE) is one test: each B-tree is in order, and has every row.
sub indexes_are_whole
{
	my ($node, $name, $dbname) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $options = 'heapallindexed => true';
	$options .= ', rootdescend => false, checkunique => true' if $node->safe_psql('postgres', 'SHOW server_version_num') >= 170_000;
	my (undef, $checked, $error) = $node->psql(
		$dbname // 'postgres', qq{SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS amcheck;
		SELECT count(bt_index_parent_check(c.oid, $options)) > 0
		FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relnamespace = 'stock'::regnamespace AND amname = 'btree'});
	return is("$checked$error", 't', $name);
}

# Runs in a child.  It leaves by _exit, because the END blocks would stop the servers.
sub _be_client    ## no critic (RequireFinalReturn)
{
	my ($number, $code, $gate, $result_file) = @_;
	local @SIG{qw(INT TERM HUP __DIE__)} = ('DEFAULT') x 4;
	srand;
	my $stored = eval {
		sysread $gate, my $nothing, 1;
		my $result = eval { +{ value => scalar $code->($number) } } // { error => "$@" };
		nstore($result, $result_file);
	};
	POSIX::_exit($stored ? 0 : 1);
}

# spawn_clients(N, CODE) forks N processes, which all start CODE at the same moment,
# each with its number from 1 to N.  CODE makes its own connection, asserts nothing,
# and returns one scalar or reference.  Pass the result to collect_clients.
sub spawn_clients
{
	my ($count, $code) = @_;
	my $dir = PostgreSQL::Test::Utils::tempdir('clients');
	my @clients;

	pipe my $gate, my $gate_keeper or croak "pipe: $!";
	for my $number (1 .. $count)
	{
		my $pid = fork // croak "fork: $!";
		if ($pid == 0)
		{
			close $gate_keeper;
			_be_client($number, $code, $gate, "$dir/$number");
		}
		$running_clients{$pid} = 1;
		push @clients, { pid => $pid, number => $number, result_file => "$dir/$number" };
	}
	close $gate_keeper;
	return \@clients;
}

# Waits for the clients and returns their results in order.  Dies if one of them did.
sub collect_clients
{
	my ($clients) = @_;
	my (@values, @errors);
	for my $client (@$clients)
	{
		waitpid $client->{pid}, 0;
		delete $running_clients{ $client->{pid} };
		my $result = $? == 0 ? retrieve($client->{result_file}) : { error => "wait status $?\n" };
		push @errors, "client $client->{number}: $result->{error}" if exists $result->{error};
		push @values, $result->{value};
	}
	croak @errors if @errors;
	return @values;
}

sub run_clients
{
	my ($count, $code) = @_;
	return collect_clients(spawn_clients($count, $code));
}

# start_pgbouncer(NODE, users => [ROLE...], SETTING => ...) puts a pooler in transaction
# mode before all of the node's databases.  Like a node it has host, port and connstr.
sub start_pgbouncer
{
	my ($node, %options) = @_;
	my @users = (scalar getpwuid($>), @{ delete $options{users} // [] });
	my $dir   = PostgreSQL::Test::Utils::tempdir_short();
	my %settings = (
		listen_port               => 6432,
		unix_socket_dir           => $dir,
		auth_type                 => 'trust',
		auth_file                 => "$dir/users.txt",
		admin_users               => $users[0],
		logfile                   => $node->logfile =~ s/\.log$/_pgbouncer.log/r,
		log_connections           => 0,
		log_disconnections        => 0,
		ignore_startup_parameters => 'extra_float_digits',
		pool_mode                 => 'transaction',
		default_pool_size         => 20,
		max_client_conn           => 2000,
		%options);

	append_to_file("$dir/users.txt", join '', map { qq("$_" ""\n) } @users);
	append_to_file(
		"$dir/pgbouncer.ini", join "\n",
		'[databases]', '* = ' . $node->connstr,
		'[pgbouncer]', map { "$_ = $settings{$_}" } sort keys %settings);

	# Each client takes a file descriptor, and the usual soft limit is 1,024.
	my $command = 'ulimit -n "$(ulimit -Hn)"; exec pgbouncer --quiet "$0"';
	my $pooler  = bless {
		host    => $dir,
		port    => $settings{listen_port},
		process => IPC::Run::start([ 'sh', '-c', $command, "$dir/pgbouncer.ini" ]),
	  },
	  'StockTest::Pooler';
	push @poolers, $pooler;
	wait_until('PgBouncer to listen', sub { -S "$dir/.s.PGSQL.$pooler->{port}" });
	return $pooler;
}

END
{
	if ($$ == $test_pid)
	{
		local $? = $?;
		kill 'KILL', keys %running_clients;
		$_->stop for @poolers;
	}
}

package StockTest::Pooler;    ## no critic (ProhibitMultiplePackages)

sub host { my ($self) = @_; return $self->{host} }
sub port { my ($self) = @_; return $self->{port} }

sub connstr
{
	my ($self, $dbname) = @_;
	return PostgreSQL::Test::Cluster::connstr($self, $dbname);
}

sub stop
{
	my ($self) = @_;
	my $process = delete $self->{process} or return;
	$process->signal('KILL');
	$process->finish;
	return;
}

1;
