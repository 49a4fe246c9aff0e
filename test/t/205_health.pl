# Every row of health(): its condition is caused, and then cured as its hint says.
# The row "preloaded" is in 204_no_preload.pl.  Waits of an hour are backdated.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('health', conf => 'max_prepared_transactions = 2');
my $dbh  = connect_to($node);
my %seen = (preloaded => 1);

sub goes_bad
{
	my ($where, $name, $detail, $hint) = @_;
	my $row = wait_until("$name to go bad", sub { my $r = health_row($where, $name); !$r->{ok} && $r });
	like($row->{detail}, $detail, "$name: the detail says what is wrong");
	like($row->{hint},   $hint,   "$name: the hint says what to do");
	$seen{$name} = 1;
	return;
}

sub recovers
{
	my ($where, $name) = @_;
	return ok(wait_until("$name to recover", sub { health_row($where, $name)->{ok} }), "$name: ok after the cure");
}

sub bad_rows
{
	my ($where) = @_;
	return rows($where, q{SELECT name FROM stock.health() WHERE NOT ok AND name <> 'fsync'});
}

# The slow conditions ripen in databases of their own while the others are tested.
my ($slow, $paused) = map { create_database($node, $_) } qw(slow paused);
my ($buyer, $reader, $refused) = map { connect_to($node, dbname => 'slow') } 1 .. 3;
answer($slow, 'create_item(?, 10)', $_) for qw(tee mug);
$reader->do(q{BEGIN; SELECT txid_current(), stock.available('tee')});
$refused->do(q{BEGIN; SELECT stock.decrement('tee', 11)});
$buyer->do(q{BEGIN; SELECT stock.place_order('prepared', 'mug'); PREPARE TRANSACTION 'forgotten'});
$buyer->do(q{BEGIN; SELECT stock.place_order('open', 'tee')});
ok(health_row($slow, 'long_transactions')->{ok}, 'long_transactions: a young transaction is fine');

set_expiry($paused, 'off');
answer($paused, q{create_item('tee', 1)});
answer($paused, q{place_order('late', 'tee', ttl => '1 ms')});
ok(health_row($paused, 'expiry_lag')->{ok}, 'expiry_lag: an order that has just fallen due is fine');

my $starved = start_node('starved', conf => "max_worker_processes = 1\nmax_logical_replication_workers = 0");

answer($dbh, q{create_item('tee', 20000)});
wait_for_worker_visit($dbh);
is_deeply(bad_rows($dbh), [], 'a sound database has no complaint');

goes_bad($dbh, 'fsync', qr/fsync is off/, qr/fsync = on/);
set_for_server($dbh, 'fsync', 'on');
recovers($dbh, 'fsync');
set_for_server($dbh, 'fsync', 'off');

set_for_server($dbh, 'synchronous_commit', 'off');
goes_bad($dbh, 'synchronous_commit', qr/synchronous_commit is off/, qr/synchronous_commit = on/);
set_for_server($dbh, 'synchronous_commit', 'on');
recovers($dbh, 'synchronous_commit');

set_for_server($dbh, 'stock.expiry', 'off');
goes_bad($dbh, 'expiry_enabled', qr/paused/, qr/ALTER SYSTEM/);
set_for_server($dbh, 'stock.expiry', 'on');
recovers($dbh, 'expiry_enabled');

answer($dbh, q{place_order('silent', 'tee')});
answer($dbh, q{begin_payment('silent', 'pay-1')});
ok(health_row($dbh, 'stuck_payments')->{ok}, 'stuck_payments: a payment that has just begun is fine');
$dbh->do(
	q{UPDATE stock.order_record
	  SET paying_since = paying_since - interval '61 min', hold_until = hold_until - interval '61 min'});
goes_bad($dbh, 'stuck_payments', qr/: 1, .*'silent'/, qr/fail_payment/);
wait_for_worker_visit($dbh);
is(status_of($dbh, 'silent'), 'paying', 'stuck_payments: the worker leaves the order alone');
answer($dbh, q{fail_payment('silent', 'pay-1')});
recovers($dbh, 'stuck_payments');

is(answer($dbh, q{confirm_payment('silent', 'pay-1')}), 'late_payment', 'the gateway answers after all');
goes_bad($dbh, 'refunds_due', qr/: 1, .*'silent'/, qr/resolve_payment/);
answer($dbh, q{resolve_payment('silent', 'pay-1')});
recovers($dbh, 'refunds_due');

answer($dbh, $_) for q{create_item('vase', 10)}, q{place_order('vases', 'vase', 8)}, q{set_on_hand('vase', 5)};
goes_bad($dbh, 'shortfalls', qr/: 1, .*'vase'/, qr/Restock/);
answer($dbh, q{increment('vase', 3)});
recovers($dbh, 'shortfalls');

my $lorry = q{expect_inbound('lorry', '[{"sku": "vase", "quantity": 5}]', due_at => now() + ?)};
answer($dbh, $lorry, '1 day');
ok(health_row($dbh, 'overdue_inbound')->{ok}, 'overdue_inbound: a delivery that is not due yet is fine');
answer($dbh, $lorry, '-1 day');
goes_bad($dbh, 'overdue_inbound', qr/: 1, .*'lorry'/, qr/receive_inbound/);
answer($dbh, q{receive_inbound('lorry')});
recovers($dbh, 'overdue_inbound');

answer($dbh, $_) for q{create_item('game', 0)}, q{set_policy('game', backorder_limit => 2)}, q{place_order('games', 'game', 2)};
ok(health_row($dbh, 'overdrawn_allowance')->{ok}, 'overdrawn_allowance: one that is used up is fine');
answer($dbh, q{set_policy('game', backorder_limit => 1)});
goes_bad($dbh, 'overdrawn_allowance', qr/: 1, .*'game'/, qr/backorder_limit/);
answer($dbh, q{increment('game', 1)});
recovers($dbh, 'overdrawn_allowance');

$dbh->do(q{ALTER TABLE stock.movement ADD CONSTRAINT unfillable CHECK (kind <> 'fill') NOT VALID});
answer($dbh, q{increment('game', 1)});
ok(health_row($dbh, 'settling')->{ok}, 'settling: a level that has just changed is fine');
$dbh->do(q{UPDATE stock.unsettled SET at = at - interval '1 min'});
goes_bad($dbh, 'settling', qr/: 1, .*'game'/, qr/settle/);
$dbh->do('ALTER TABLE stock.movement DROP CONSTRAINT unfillable');
recovers($dbh, 'settling');

answer($dbh, q{subscribe('mailer', '{placed}')});
$dbh->do(q{SELECT stock.place_order('o' || n, 'tee') FROM generate_series(1, 9999) n});
ok(health_row($dbh, 'event_backlog')->{ok}, 'event_backlog: 9,999 new events are fine');
answer($dbh, q{place_order('o10000', 'tee')});
goes_bad($dbh, 'event_backlog', qr/'mailer'.* 10000 events/, qr/take_events/);
$dbh->do(q{SELECT stock.take_events('mailer', 9999)});
recovers($dbh, 'event_backlog');
$dbh->do(q{UPDATE stock.event SET at = at - interval '61 min'});
goes_bad($dbh, 'event_backlog', qr/'mailer'.* 1 events/, qr/unsubscribe/);
answer($dbh, q{unsubscribe('mailer')});
recovers($dbh, 'event_backlog');

$dbh->do(q{ALTER TABLE stock.order_record ADD CONSTRAINT jammed CHECK (status <> 'cancelled' OR order_key <> 'jam')});
answer($dbh, q{place_order('jam', 'tee', ttl => '1 ms')});
goes_bad($dbh, 'expiry_failures', qr/: 1, .*'jam' of shop 'default'.*jammed/, qr/Remove the cause/);
ok(health_row($slow, 'expiry_failures')->{ok}, 'expiry_failures: other databases are not concerned');
$dbh->do('ALTER TABLE stock.order_record DROP CONSTRAINT jammed');
recovers($dbh, 'expiry_failures');

goes_bad($paused, 'expiry_enabled', qr/paused/,              qr/ALTER DATABASE/);
goes_bad($paused, 'expiry_lag',     qr/'late'.* overdue by/, qr/expiry_enabled/);
$paused->do('ALTER DATABASE paused RESET stock.expiry');
recovers($paused, $_) for qw(expiry_enabled expiry_lag);

# The launcher has taken the only slot, so no worker can start.
goes_bad(connect_to($starved), 'worker', qr/\w/, qr/max_worker_processes/);
$starved->append_conf('postgresql.conf', 'max_worker_processes = 2');
$starved->restart;
recovers(connect_to($starved), 'worker');
worker_expires(connect_to($starved), 'worker: two slots are enough');

my $holders = "prepared transaction 'forgotten', process $buyer->{pg_pid}";
wait_until('both holders to be named', sub { (health_row($slow, 'long_transactions')->{detail} // '') =~ /process/ });
goes_bad($slow, 'long_transactions', qr/: \Q$holders\E$/, qr/pg_terminate_backend/);
ok(health_row($dbh, 'long_transactions')->{ok}, 'long_transactions: other databases are not concerned');
$slow->do('SELECT pg_terminate_backend(?)', undef, $buyer->{pg_pid});
$slow->do(q{ROLLBACK PREPARED 'forgotten'});
recovers($slow, 'long_transactions');

is_deeply(bad_rows($dbh),      [],                                                          'no complaint is left');
is_deeply([ sort keys %seen ], [ sort @{ rows($dbh, 'SELECT name FROM stock.health()') } ], 'every row was tested');
audit_is_empty($node);
done_testing;
