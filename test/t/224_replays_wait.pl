# An answer that vouches for an earlier call waits for the synchronous standby, as that call had to.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use StockFaults;
use StockFaults::Sample;
use StockTest;
use Test::More;

my $primary = start_node('primary', allows_streaming => 1, conf => "autovacuum = off\nstock.expiry = off");
my $dbh     = connect_to($primary);
fill_sample($dbh);
answer($dbh, $_) for q{create_item('last', 1)}, q{create_item('none', 0)};

my $replay = q{SELECT stock.place_order('paid', 'tee', 4)};

sub takes_an_id
{
	my ($sql) = @_;
	my $next_id = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
	my $before  = value($dbh, $next_id);
	$dbh->do($sql);
	return value($dbh, $next_id) != $before;
}

# Sends a statement on a new connection.  Returns that if the statement comes to wait for the standby.
sub waiting_client
{
	my ($sql) = @_;
	my $client = connect_to($primary, PrintWarn => 0);
	send_query($client, $sql);
	my $waiting = q{SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = ?};
	wait_until('an answer or a wait', sub { $client->pg_ready || value($dbh, $waiting, $client->{pg_pid}) });
	return $client->pg_ready ? undef : $client;
}

sub waits
{
	my ($sql) = @_;
	my $client = waiting_client($sql) or return 0;
	$dbh->do('SELECT pg_terminate_backend(?)', undef, $client->{pg_pid});
	return sqlstate_of_sent($client) eq 'lost';
}

ok(!takes_an_id($replay), 'with no synchronous standby, a replay takes no transaction id');

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
set_for_server($dbh, 'synchronous_standby_names', 'standby');

# Commits wait only once the checkpointer has read the setting.
$dbh->do('CHECKPOINT');

my $last_unit = q{SELECT stock.place_order('last', 'last')};
ok(waits($last_unit), 'an order waits for the absent standby, and its backend is ended');
is(status_of($dbh, 'last'), 'pending', 'yet it has committed on the primary');

ok(waits("SELECT stock.$_"), "$_ waits" =~ s/\s+/ /gr)
  for q{place_order('last', 'last')},
  q{place_batch('[{"order_key": "last", "lines": [{"sku": "last", "quantity": 1}]},
                  {"order_key": "new", "lines": [{"sku": "none", "quantity": 1}]}]')},
  q{place_order('cancelled', 'tee')}, q{decrement('tee', 3, 'taken')}, q{begin_payment('paying', 'pay-1')},
  q{confirm_payment('paid', 'pay-2')}, q{confirm_payment('cancelled', 'too-late')}, q{cancel_order('cancelled')},
  q{cancel_order('paid')}, q{ship('paid', '[{"sku": "tee", "quantity": 1}]', 'parcel')}, q{create_item('tee', 100)},
  q{unsubscribe('nobody')};
ok(waits("BEGIN; SAVEPOINT s; $replay; RELEASE s; COMMIT"),     'so does a replay in a savepoint');
ok(waits("BEGIN; SAVEPOINT s; $replay; ROLLBACK TO s; COMMIT"), 'even one that is rolled back to');
ok(waits("BEGIN; SET LOCAL synchronous_commit = off; $replay; SET LOCAL synchronous_commit = on; COMMIT"),
	'the setting counts as it is at commit');

ok(!waits("BEGIN; $replay"),                            'the call itself does not wait');
ok(!waits("SET synchronous_commit = local; $replay"),   'nor does a session that asks for no standby');
ok(!waits("BEGIN; $replay; ROLLBACK; SELECT 1"),        'nor the transaction after a replay');
ok(!waits(q{SELECT stock.place_order('new', 'last')}),  'nor a sold-out refusal');
ok(!takes_an_id(q{SELECT stock.place_order('new', 'last')}), 'which takes no transaction id');

my $retry = waiting_client($last_unit);
$standby->start;
is(sqlstate_of_sent($retry), '00000', 'the retry is answered when the standby is there');
$primary->stop('immediate');
$standby->promote;
is(answer(connect_to($standby), q{place_order('rival', 'last')}),
	'insufficient', 'so the last unit does not sell again after a failover');

done_testing;
