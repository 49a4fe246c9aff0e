# rename_item, forget_buyer and import_orders amid orders, payments and receipts.

use strict;
use warnings;

use JSON::PP   qw(encode_json);
use List::Util qw(shuffle sum0);
use StockLoad;
use StockTest;
use Test::More;

my $node  = start_node('upkeep');
my $dbh   = connect_to($node);
my $UNITS = 100_000;

# The item in the middle is called A or Z, so each rename turns the order of locks around.
create_items($dbh, $UNITS, qw(A M N));
call($dbh, 'subscribe', 'mailer');
call($dbh, 'set_sale', 'open', { skus => [qw(A M)], exclusive => 0, per_buyer => $UNITS });

sub some_skus { return (shuffle pick(qw(A Z)), qw(M N))[ 0 .. rand 3 ] }
sub item_of   { my ($sku) = @_; return $sku =~ tr/Z/A/r }

# Each call is a transaction of its own, which lingers.
sub note_call
{
	my ($client, $function, @arguments) = @_;
	my @answers = linger($client, 0, sub { call_rows($client, $function, @arguments) });
	return map { +{ function => $function, %$_{qw(ok outcome replayed)} } } @answers;
}

# A buyer has three orders, and is often forgotten between or during them.
sub buy
{
	my ($client, $number, $turn) = @_;
	my ($key, @skus) = ("$number-$turn", some_skus());
	my %terms = (buyer => "buyer $number-" . int($turn / 3), sale_key => $number == 1 ? 'open' : undef);
	my ($placed) = note_call($client, 'place_cart', $key, cart(map { $_ => 1 } @skus), \%terms);
	return $placed unless $placed->{ok};
	return $placed, note_call($client, 'cancel_order', $key) if rand() < 0.3;
	return { %$placed, change => { map { item_of($_) => -1 } @skus } },
	  note_call($client, 'confirm_payment', $key, 'pay'), note_call($client, 'ship', $key);
}

sub receive
{
	my ($client, undef, $turn) = @_;
	my ($sku)    = some_skus();
	my ($answer) = note_call($client, 'increment', $sku, 2, "delivery $turn", { occurred_at => pick(undef, 'now') });
	return { %$answer, change => { item_of($sku) => $answer->{ok} ? 2 : 0 } };
}

sub take_over
{
	my ($client, undef, $turn) = @_;
	my @orders = map {
		+{ order_key => "old $turn-$_", status => 'paid', buyer => "old $turn", lines => lines(map { $_ => 1 } some_skus()) }
	} 1 .. 3;
	my @answers = note_call($client, 'import_orders', encode_json(\@orders));
	for my $i (grep { $answers[$_]{ok} } 0 .. $#orders)
	{
		$answers[$i]{change} = { map { item_of($_->{sku}) => -1 } @{ $orders[$i]{lines} } };
		push @answers, note_call($client, 'ship', $orders[$i]{order_key});
	}
	return @answers;
}

sub forget
{
	my ($client) = @_;
	my $buyer = value($client,
		'SELECT buyer FROM stock.orders WHERE buyer IS NOT NULL ORDER BY created_at DESC OFFSET ? LIMIT 1', int rand 8);
	return $buyer eq '' ? () : note_call($client, 'forget_buyer', $buyer);
}

my @roles = (\&buy, \&buy, \&buy, \&receive, \&take_over, \&forget);
my $load  = start_load($node, scalar @roles, sub { $roles[ $_[1] - 1 ]->(@_) });

# Each name lasts until some orders have been placed under it.
$dbh->do("SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'");
my @renames;
for my $names (([qw(A Z)], [qw(Z A)]) x 15)
{
	push @renames, call($dbh, 'rename_item', @$names);
	my $orders = 'SELECT count(*) FROM stock.order_lines WHERE sku = ?';
	my $enough = value($dbh, $orders, $names->[1]) + 4;
	wait_until('more orders', sub { value($dbh, $orders, $names->[1]) >= $enough || -e "$load->{dir}/failed" });
}
my @answers = stop_load($load);

is_deeply(outcomes(@renames), { ok => 30 }, 'every rename gets its turn');

my $seen = count_by { "$_->{function} $_->{outcome}" } @answers;
note explain $seen;
ok(delete $seen->{$_}, "there was $_")
  for 'forget_buyer open_orders', 'place_cart unknown_sku',
  map { "$_ ok" } qw(place_cart cancel_order confirm_payment ship increment import_orders forget_buyer);
delete @$seen{ 'increment unknown_sku', 'import_orders unknown_sku', 'place_cart not_in_sale' };
is_deeply($seen, {}, 'and no answer that the clients had no reason to get');

for my $sku (qw(A M N))
{
	my $due = $UNITS + sum0 map { $_->{change}{$sku} // 0 } @answers;
	is(value($dbh, 'SELECT available, on_hand FROM stock.levels WHERE sku = ?', $sku),
		"$due|$due", "$sku has what the clients were told");
}
is(value($dbh, "SELECT count(*) FROM stock.$_ WHERE sku = 'Z'"), 0, "$_ has no row under the other name")
  for qw(order_lines movements);
is( value($dbh, q{SELECT count(*) FROM stock.orders WHERE buyer IS NULL AND sale_key IS NOT NULL}),
	0, 'no order of the running sale lost its buyer');
ends_clean($node);

done_testing;
