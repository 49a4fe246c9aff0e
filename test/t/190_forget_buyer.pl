# After forget_buyer, a plain dump holds neither the buyer's name nor an address.

use strict;
use warnings;

use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils;
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('forget', conf => 'stock.expiry = off');
my $dbh  = connect_to($node);

my %erased = (buyer => 'zenobia@example.com', address => '7 Quagga Lane');
my %kept   = (buyer => 'yorick@example.com',  address => '9 Okapi Road');

sub must
{
	my (@call) = @_;
	my $answer = call($dbh, @call);
	$answer->{ok} or die "@call[0, 1]: $answer->{outcome}";
	return $answer;
}

# The tables in whose part of a plain dump the text occurs, in any case
sub tables_with
{
	my ($text) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
	$dump =~ /PostgreSQL database dump complete/ or die "pg_dump: $errors";
	my %data   = $dump =~ /^COPY stock\.(\w+) (.*?)^\\\.$/msg;
	my @tables = grep { $data{$_} =~ /\Q$text/i } sort keys %data;
	return !@tables && $dump =~ /\Q$text/i ? 'outside the tables' : "@tables";
}

# One order in each state that leaves a trace
sub shop_as
{
	my ($prefix, $person) = @_;
	my $place = sub {
		my ($key, $sale, @steps) = @_;
		my $context = encode_json({ address => $person->{address}, ip => '192.0.2.1' });
		must('place_cart', "$prefix $key", cart(A => 1, B => 1),
			{ buyer => $person->{buyer}, sale_key => $sale, context => $context });
		must($_->[0], "$prefix $key", @$_[ 1 .. $#$_ ]) for @steps;
	};
	my @sold = ([ 'confirm_payment', 'pay' ], ['ship']);

	$place->('plain',    undef,     @sold, [ 'return_lines', 1 ]);
	$place->('dropped',  undef,     ['cancel_order']);
	$place->('in sale',  'limited', @sold);
	$place->('first',    'watched', @sold);
	$place->('approved', 'watched', [ 'review_order', 1 ], @sold);
	$place->('rejected', 'watched', [ 'review_order', 0 ]);
	$place->('gave up',  'watched', ['cancel_order']);
	$place->('refunded', 'watched', [ 'confirm_payment', 'pay' ], ['cancel_lines']);
	$place->('waits',    'watched');
	must('import_orders',
		encode_json([ { order_key => "$prefix old", status => 'cancelled', buyer => $person->{buyer}, lines => lines(A => 1) } ]));
	must('block', { buyer => $person->{buyer} });
	return;
}

create_items($dbh, 100, qw(A B));
must('subscribe', $_) for qw(mailer gone);
must('set_sale', 'limited', { skus => ['A'], exclusive => 0, per_buyer => 9 });
must('set_sale', 'watched', { skus => ['B'], exclusive => 0, per_buyer => 9, max_per_address => 1 });
shop_as('e', \%erased);
shop_as('k', \%kept);
must('unsubscribe', 'gone');

my $everywhere = 'blocked_buyer event order_record tally';
is(tables_with('zenobia'), $everywhere,    'at first, the dump has the name');
is(tables_with('quagga'),  'order_record', 'and the address');
is( value($dbh, q{SELECT string_agg(order_key, ', ' ORDER BY order_key) FROM stock.order_record WHERE address = ?},
		$erased{address}),
	'e gave up, e refunded, e waits',
	'which only the orders keep whose review was never made');
my $hash = value($dbh, q{SELECT address_hash FROM stock.order_record WHERE order_key = 'e first'});
is(tables_with($hash), 'order_record tally', 'and the hash of the address');

sub forget { return call($dbh, 'forget_buyer', $erased{buyer}) }

must('end_sale', 'limited');
must('end_sale', 'watched');
is(forget()->{outcome},    'open_orders', 'an order in review keeps the buyer from being forgotten');
is(tables_with('zenobia'), $everywhere,   'and the refusal erases nothing');
must('cancel_order', 'e waits');

my $rest = q{SELECT (SELECT string_agg(l::text, ' ' ORDER BY sku) FROM stock.levels l), (SELECT count(*) FROM stock.orders),
                    (SELECT count(*) FROM stock.movements), (SELECT sum(backlog) FROM stock.subscribers),
                    (SELECT string_agg(o::text, ' ' ORDER BY order_key) FROM stock.order_record o WHERE order_key ~ '^k')};
my $before = value($dbh, $rest);
is_deeply(outcomes(forget(), forget()), { ok => 1, 'ok replayed' => 1 }, 'then the buyer is forgotten, once');

is(tables_with('zenobia'), '',             'the dump no longer has the name');
is(tables_with('quagga'),  '',             'nor the address');
is(tables_with($hash),     '',             'nor its hash');
is(tables_with('yorick'),  $everywhere,    'it still has another buyer\'s name');
is(tables_with('okapi'),   'order_record', 'and address');
is(value($dbh, $rest),     $before,        'levels, orders, movements and events stay');
audit_is_empty($node);

done_testing;
