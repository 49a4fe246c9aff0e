package StockFaults::Sample;

# A shop with data of every kind, and the tests that a copy of it has to pass.
# The orders named "overdue-*" are past their deadline, so the sample lives in a
# database whose expiry is off.

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use StockFaults;
use StockTest;
use Test::More;

our @EXPORT = qw(private_tables fill_sample contents_of privileges_of sample_works overdue_orders_expire);

my $OVERDUE_ORDERS = 20;
my @SAMPLE_CALLS   = split /\n/, <<'SQL';
subscribe('mailer', '{cancelled}')
create_item('tee', 100)
create_item('mug "XL" \N', 50)
create_item('short', 5)
create_item('tee', 7, shop => 'other')
create_item('drop', 100)
set_sale('drop', '{drop}', 50, per_buyer => 1, max_per_address => 1)
block('mallory', '2001:db8::/32')
decrement('tee', 3, 'taken')
place_cart('pending', '[{"sku": "tee", "quantity": 2}, {"sku": "mug \"XL\" \\N", "quantity": 1}]', ttl => '1 day')
place_order('paying', 'tee', ttl => '1 day')
begin_payment('paying', 'pay-1')
place_order('paid', 'tee', 4)
confirm_payment('paid', 'pay-2')
ship('paid', '[{"sku": "tee", "quantity": 1}]', 'parcel')
place_order('cancelled', 'tee')
cancel_order('cancelled', 'changed my mind')
place_order('promised', 'short', 5, ttl => '1 day')
set_on_hand('short', 2)
place_order('first', 'drop', 1, 'ann', '1 day', 'drop', '{"address": "1 High St"}')
place_order('in-review', 'drop', 1, 'bob', '1 day', 'drop', '{"address": "1 high st"}')
acquire_lease('nightly', '1 day')
set_location('store', 10)
create_item('pen', 9)
send_transfer('van', '[{"sku": "pen", "quantity": 6}]', 'default', 'store')
receive_inbound('van', '[{"sku": "pen", "quantity": 4}]', 'first box')
place_order('split', 'pen', 5, ttl => '1 day')
create_item('game', 3)
set_policy('game', safety_stock => 2, low_stock => 1, backorder_limit => 1, sell_incoming => true)
expect_inbound('ship', '[{"sku": "game", "quantity": 4}]')
place_order('awaiting', 'game', 4, ttl => '1 day')
create_item('ink')
increment('ink', 5, occurred_at => now() - interval '3 hours')
decrement('ink', 4, occurred_at => now() - interval '1 hour')
set_on_hand('ink', 1, counted_at => now() - interval '2 hours')
SQL

sub private_tables
{
	my ($dbh)  = @_;
	my $sql    = q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r'};
	my @tables = sort @{ rows($dbh, $sql) };
	return @tables;
}

sub _place_overdue
{
	my ($dbh, $key) = @_;
	return answer($dbh, q{place_order(?, 'drop', 1, ?, '1 ms', 'drop', jsonb_build_object('address', ?::text))},
		($key) x 3);
}

# Also creates the roles reader and seller.
sub fill_sample
{
	my ($dbh) = @_;
	set_expiry($dbh, 'off');
	answer($dbh, $_) eq 'ok' or croak "$_ was refused" for @SAMPLE_CALLS;
	answer($dbh, q{confirm_payment('cancelled', 'too-late')});
	answer($dbh, qq{set_sale('past $_', '{tee}', ends_at => '2020-01-01')}) for 1 .. 9;
	_place_overdue($dbh, "overdue-$_") for 1 .. $OVERDUE_ORDERS;
	$dbh->do(
		q{CREATE ROLE reader LOGIN; SELECT stock.grant_access('reader', 'read');
		  CREATE ROLE seller LOGIN; SELECT stock.grant_access('seller', 'sell')});

	# What is unsettled would change under the tests that compare copies.
	$dbh->do('SELECT stock.settle()');
	value($dbh, "SELECT count(*) FROM $_") or croak "the sample leaves $_ empty"
	  for grep { $_ ne 'stock.unsettled' } private_tables($dbh);
	return;
}

# Every row of every private table.
sub contents_of
{
	my ($dbh) = @_;
	return { map { $_ => rows($dbh, qq{SELECT t::text COLLATE "C" FROM $_ t ORDER BY 1}) } private_tables($dbh) };
}

sub privileges_of
{
	my ($dbh) = @_;
	return rows(
		$dbh, q{
		SELECT name, a.grantee::regrole::text, a.privilege_type
		FROM (SELECT relname, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
		      FROM pg_class WHERE relnamespace = 'stock'::regnamespace
		      UNION ALL
		      SELECT proname, coalesce(proacl, acldefault('f', proowner))
		      FROM pg_proc WHERE pronamespace = 'stock'::regnamespace
		      UNION ALL
		      SELECT nspname, coalesce(nspacl, acldefault('n', nspowner))
		      FROM pg_namespace WHERE nspname = 'stock') o (name, acl),
		     aclexplode(acl) a
		ORDER BY 1, 2, 3});
}

# One test: with expiry on, the worker cancels the overdue orders with all that this entails.
sub overdue_orders_expire
{
	my ($dbh, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	set_expiry($dbh, 'on');
	wait_for_status($dbh, "overdue-$_", 'cancelled: expired') for 1 .. $OVERDUE_ORDERS;
	return subtest $name => sub {
		is(level($dbh, 'drop'), '98|2|0', 'their units are back');
		is(value($dbh, q{SELECT sold FROM stock.sales WHERE sale_key = 'drop'}), 2, 'so is their part of the quota');
		is(value($dbh, q{SELECT count(*) FROM stock.take_events('mailer') WHERE order_key LIKE 'overdue-%'}),
			$OVERDUE_ORDERS, 'the subscriber hears of each');
		is(_place_overdue($dbh, 'overdue-1'), 'already_cancelled', 'their keys stay taken');
		is(answer($dbh, q{place_order('again', 'drop', 1, 'overdue-1', '1 day', 'drop', '{"address": "a"}')}),
			'ok', 'their buyers may order again');
		is_deeply(rows($dbh, 'SELECT * FROM stock.audit()'), [], 'the audit is empty');
	};
}

# One test: business goes on in the copy where it stopped in the original.
sub sample_works
{
	my ($dbh, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $token   = value($dbh, q{SELECT token FROM stock.leases WHERE name = 'nightly'});
	my $last_id = value($dbh, 'SELECT max(id) FROM stock.movements');
	my @steps   = (
		[ q{decrement('tee', 3, 'taken')},                                           'replayed' ],
		[ q{decrement('tee', 4, 'taken')},                                           'key_conflict' ],
		[ q{place_order('paid', 'tee', 4)},                                          'replayed' ],
		[ q{confirm_payment('pending', 'pay-3')},                                    'ok' ],
		[ q{cancel_order('paying')},                                                 'payment_in_progress' ],
		[ q{ship('paid')},                                                           'ok' ],
		[ q{resolve_payment('cancelled', 'too-late')},                               'ok' ],
		[ q{place_order('new', 'tee', 1, 'mallory')},                                'blocked' ],
		[ q{place_order('new', 'drop')},                                             'sale_only' ],
		[ q{place_order('new', 'drop', 1, 'ann', NULL, 'drop', '{"address": "b"}')}, 'limit_reached' ],
		[ q{place_order('new', 'tee', 10)},                                          'ok' ],
		[ q{move_order('split', 'store')},                                           'insufficient' ],
		[ q{move_order('split', 'default', '[{"sku": "pen", "quantity": 3}]')},      'ok' ],
		[ q{place_order('over', 'game', 3)},                                         'insufficient' ],
		[ q{place_order('behind', 'game', 2)},                                       'ok' ],
		[ q{acquire_lease('nightly', '1 h')},                                        'held' ],
		[ qq{release_lease('nightly', $token)},                                      'ok' ]);

	return subtest $name => sub {
		$dbh->do('SET SESSION AUTHORIZATION seller');
		is(answer($dbh, $_->[0]), $_->[1], "$_->[0]: $_->[1]") for @steps;
		cmp_ok(value($dbh, q{SELECT token FROM stock.acquire_lease('nightly', '1 h')}),
			'>', $token, 'the next token is higher');
		cmp_ok(value($dbh, q{SELECT id FROM stock.movements WHERE order_key = 'new'}), '>', $last_id, 'ids go on');
		ok( !value(
				$dbh,
				q{SELECT bool_or(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc WHERE proname = 'increment'}),
			'a seller is still no admin');
		$dbh->do('RESET SESSION AUTHORIZATION');
		$dbh->do(q{SELECT stock.receive_inbound('ship'); SELECT stock.settle()});
		is_deeply(rows($dbh, 'SELECT order_key, quantity FROM stock.backorders'), ['behind|1'], 'the queue keeps its order');
		is_deeply(rows($dbh, 'SELECT * FROM stock.audit()'), [], 'the audit is empty');
	};
}

1;
