# PgBouncer in transaction mode: 1,000 clients on 20 server connections.
use strict;
use warnings;

use DBD::Pg qw(:async);
use StockFaults;
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node   = start_node('pooled', conf => 'max_connections = 30');
my $pooler = start_pgbouncer($node, default_pool_size => 20, listen_backlog => 1024, server_login_retry => 0);
my $dbh    = connect_to($node);

sub through_pooler { return connect_to($pooler, pg_server_prepare => 0) }

# Sends each client's call before it reads any answer, and returns the answers.
sub all_at_once
{
	my ($clients, $call) = @_;
	my @statements = map { $_->{dbh}->prepare("SELECT * FROM stock.$call", { pg_async => PG_ASYNC }) } @$clients;
	$statements[$_]->execute($clients->[$_]{key}) for 0 .. $#statements;
	return map { $_->pg_result; $_->fetchall_arrayref({})->[0] } @statements;
}

# Each client orders, sends the order again, and pays.
sub crowd
{
	my ($number) = @_;
	my @clients = map { +{ key => "$number-$_", dbh => through_pooler() } } 1 .. 100;
	wait_for_query($clients[0]{dbh}, q{SELECT phase <> 'upcoming' FROM stock.sale_status('drop')});
	for my $call ((q{place_order($1, 'tee', buyer => $1, sale_key => 'drop')}) x 2, q{confirm_payment($1, 'pay')})
	{
		my @answers = all_at_once(\@clients, $call);
		$clients[$_]{heard} .= ' ' . ($answers[$_]{replayed} ? 'replayed' : $answers[$_]{outcome}) for 0 .. $#clients;
	}
	return { map { $_->{key} => $_->{heard} } @clients };
}

subtest 'a sale to 1,000 clients' => sub {
	answer($dbh, q{create_item('tee', 600)});
	answer($dbh, q{set_sale('drop', '{tee}', per_buyer => 1, starts_at => now() + '1 day')});
	my $crowds  = spawn_clients(10, \&crowd);
	my $console = sub { $node->safe_psql('pgbouncer', $_[0], connstr => $pooler->connstr('pgbouncer')) };
	ok( wait_until(
			'the crowd',
			sub {
				1000 == grep { /^C\|[^|]*\|postgres\|/ } split /\n/, $console->('SHOW CLIENTS');
			}),
		'all are connected at once');
	answer($dbh, q{set_sale('drop', starts_at => now())});

	my %heard   = map       { %$_ } collect_clients($crowds);
	my @winners = sort grep { $heard{$_} eq ' ok replayed ok' } keys %heard;
	is(scalar @winners, 600, '600 get a unit, a replay and a receipt');
	is(scalar(grep { $_ eq ' insufficient insufficient unknown_order' } values %heard),
		400, 'the other 400 are refused');
	is_deeply([ sort @{ rows($dbh, q{SELECT order_key FROM stock.orders WHERE status = 'paid'}) } ],
		\@winners, 'the paid orders are theirs');
	is(level($dbh, 'tee'), '0|0|600', 'and so are the units');
};

subtest 'nothing is tied to a server connection' => sub {
	my ($client, $squatter) = map { through_pooler() } 1 .. 2;
	my ($pid,    $token) =
	  $client->selectrow_array(q{SELECT pg_backend_pid(), token FROM stock.acquire_lease('job', '1 h')});
	$squatter->begin_work;
	is(value($squatter, 'SELECT pg_backend_pid()'), $pid, 'another client gets the connection that took a lease');
	is(answer($squatter, q{acquire_lease('job', '1 h')}),   'held', 'but not the lease');
	is(answer($client, q{release_lease('job', ?)}, $token), 'ok',   'which its holder releases on another connection');
	$squatter->commit;
};

subtest 'server connections that end under load' => sub {
	my $shoppers = StockFaults::Shoppers->start($dbh, connect => \&through_pooler, count => 8);
	for (1 .. 3)
	{
		my $before = $shoppers->unanswered;
		local $dbh->{PrintWarn} = 0;
		wait_until(
			'a lost answer',
			sub {
				$dbh->do(
					q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity
					  WHERE backend_type = 'client backend' AND state = 'active' AND pid <> pg_backend_pid()});
				$shoppers->unanswered > $before;
			});
		$shoppers->wait_for_answers;
	}
	$shoppers->stop_and_check($dbh, 'the books balance', may_fail_with => [qw(lost 57P01)]);
};

audit_is_empty($node);
done_testing;
