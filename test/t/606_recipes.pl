# What docs/recipes.md says beyond the output that it shows, which 601_docs_sql.pl compares.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('recipes', conf => "stock.expiry = off\ntimezone = 'Europe/Berlin'");
my $dbh  = connect_to($node);
my $page = slurp_file('docs/recipes.md');

$node->safe_psql('postgres', join '', $page =~ /^```sql\n(.*?)^```/msg);

sub recipe
{
	my ($title) = @_;
	my ($sql)   = $page =~ /^## \Q$title\E\n.*?^```sql\n(.*?)^```/ms or die "there is no recipe $title";
	return $sql;
}

sub rows_of
{
	my ($sql, $client) = @_;
	return [ map { join '|', @$_ } @{ ($client // $dbh)->selectall_arrayref($sql) } ];
}

sub says
{
	my (@call) = @_;
	return join ' ', grep { defined } @{ call($dbh, @call) }{qw(outcome status)};
}

subtest 'Prometheus' => sub {
	$dbh->do(q{CREATE ROLE exporter LOGIN; SELECT stock.grant_access('exporter', 'read')});
	my $exporter = connect_to($node, user => 'exporter');
	call($dbh, 'subscribe', 'mailer', '{late_payment}');
	call($dbh, 'place_order',     'gone', 'TEE-M');
	call($dbh, 'cancel_order',    'gone');
	call($dbh, 'confirm_payment', 'gone', 'pay');
	call($dbh, 'place_order',     'gone', 'TEE-L');

	# As the exporter makes them: a series for each row and each column that is no label.
	my ($yaml) = $page =~ /^```yaml\n(.*?)^```/ms;
	my %queries = $yaml =~ /^(\w+):\n((?: .*\n)+)/mg;
	my %series;
	for my $name (sort keys %queries)
	{
		my ($sql) = $queries{$name} =~ /^  query: (.*)/m;
		my %usage = $queries{$name} =~ /^    - (\w+): \{usage: (LABEL|GAUGE|COUNTER)\b/mg;
		my $rows  = $exporter->selectall_arrayref($sql, { Slice => {} });
		is_deeply([ sort keys %{ $rows->[0] } ], [ sort keys %usage ], "$name describes the columns that it has");
		for my $row (@$rows)
		{
			my $labels = join ',', map { "$_=$row->{$_}" } grep { $usage{$_} eq 'LABEL' } sort keys %usage;
			push @{ $series{"${name}_$_\{$labels}"} }, $row->{$_} for grep { $usage{$_} ne 'LABEL' } keys %usage;
		}
	}
	is_deeply([ grep { "@{ $series{$_} }" !~ /^\d+$/ } keys %series ], [], 'each series has one number');
	my %due = (
		'stock_health_ok{name=refunds_due}'                            => 0,
		'stock_health_ok{name=shortfalls}'                             => 1,
		'stock_calls_total{function=place_order,outcome=key_conflict}' => 1,
		'stock_events_backlog{shop=default,subscriber=mailer}'         => 1,
		'stock_items_sold_out{shop=default}'                           => 1);
	is($series{$_}[0], $due{$_}, $_) for sort keys %due;
};

subtest 'Stock as of a date' => sub {
	my $as_of = sub {
		my ($date, $column) = @_;
		my $sql = recipe('Stock as of a date') =~ s/occurred_at < '.*?'/$column < '$date'/r;
		return join ' ', grep { /^MUG/ } @{ rows_of($sql) };
	};
	my $then = value($dbh, 'SELECT clock_timestamp()');
	call($dbh, 'create_item', 'MUG', { shop => 'other' });
	call($dbh, 'increment', 'MUG', 100, { occurred_at => '2025-01-01', shop => 'other' });
	call($dbh, 'increment', 'MUG', 4, { occurred_at => '2025-01-25' });
	call($dbh, 'increment', 'MUG', 1, { occurred_at => '2025-02-20' });

	is($as_of->('2025-02-01', 'occurred_at'), 'MUG|21', 'a late receipt changes the past, and another shop does not');
	is($as_of->('2025-02-16', 'occurred_at'), 'MUG|9',  'but not the count that saw it');
	is($as_of->('2025-02-21', 'occurred_at'), 'MUG|10', 'one after the count is on top');
	is($as_of->($then,        'at'),          'MUG|9',  'by "at", the books of the time stay');
};

subtest 'Units sold a day' => sub {
	call($dbh, 'cancel_lines', 'o1', cart(MUG => 1), 'one less');
	is_deeply(
		rows_of(recipe('Units sold a day')),
		[ '2025-03-01|MUG|2', '2025-03-02|TEE-L|1', '2025-03-02|TEE-M|1' ],
		'cancelled and exchanged units are taken off');
};

subtest 'An exchange' => sub {
	my $before = rows_of('SELECT * FROM stock.levels ORDER BY shop, sku');
	$dbh->do(recipe('An exchange') =~ s/.*stock\.ship.*//r);
	is(says('amend_order', 'o3', cart('TEE-M' => 2, 'TEE-L' => 99), { paid => 1 }), 'insufficient paid', 'it can be refused');
	is_deeply(rows_of('SELECT * FROM stock.levels ORDER BY shop, sku'), $before, 'neither that nor a repeat changes a level');
	is(says('amend_order', 'o2', cart('TEE-M' => 1), { paid => 1 }), 'ok paid', 'an order that has not shipped is amended');
	is_deeply(rows_of(q{SELECT sku, quantity FROM stock.pick_list WHERE order_key = 'o2'}), ['TEE-M|1'], 'which swaps the item');
};

subtest 'A gateway that keeps one id' => sub {
	my $try = sub { says('begin_payment', $_[0], 'pi', { retry => 1 }) };
	my $pay = sub { says('confirm_payment', $_[0], 'pi', { revive => 1 }) };
	create_items($dbh, 10, 'CAP');
	for my $key (qw(retried grown repriced))
	{
		says('place_order', $key, 'CAP');
		$try->($key);
		says('fail_payment', $key, 'pi');
	}

	is(says('begin_payment', 'retried', 'pi'), 'stale_payment pending', 'a second try needs retry');
	is($try->('retried'),                      'ok paying',             'and then begins');
	is(says('fail_payment', 'retried', 'pi'),  'ok pending',            'the first failure may come again');
	is($pay->('retried'),                      'ok paid',               'which does not stop the payment');

	says('amend_order', $_, cart(CAP => 2)) for qw(grown repriced);
	is($pay->('grown'), 'outdated_payment pending', 'a payment does not cover a cart that has grown');
	$try->('repriced');
	is($pay->('repriced'), 'ok paid', 'until it is begun again');

	create_items($dbh, 1, 'LAST');
	for my $key (qw(lucky unlucky))
	{
		says('place_order', $key, 'LAST', { ttl => '1 microsecond' });
		$dbh->do('SELECT stock.expire_orders()');
	}
	is($pay->('lucky'),   'ok paid',                'an expired order gets its unit back');
	is($pay->('unlucky'), 'late_payment cancelled', 'unless that is gone');
};

call($dbh, 'set_sale', 'november', { ends_at => '2099-11-30' });
is(value($dbh, q{SELECT ends_at::text FROM stock.sales}), '2099-11-30 00:00:00+01', 'a date as ends_at is its first instant');
is(value($dbh, q{SELECT count(*) FROM stock.levels WHERE shop = 'test-1'}), 0, 'the example test leaves nothing');
audit_is_empty($node);

done_testing;
