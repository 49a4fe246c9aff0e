# Databases that are not UTF-8, with a client that is.
use strict;
use warnings;
use utf8;

use Encode qw(encode);
use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('encodings');

# upper and lower differ only in a case that is not ASCII; each letter takes so many bytes.
my %encodings = (
	LATIN1    => { upper => 'É', lower => 'é', bytes => 1, padding => "\N{U+A0}" },
	EUC_JP    => { upper => 'Ａ', lower => 'ａ', bytes => 2, padding => "\t" },
	SQL_ASCII => { upper => 'À', lower => 'à', bytes => 2, padding => "\t" });
my %connections;

for my $name (sort keys %encodings)
{
	my ($upper, $lower, $bytes, $padding) = @{ $encodings{$name} }{qw(upper lower bytes padding)};
	my $dbh = $connections{$name} = create_database($node, $name, "TEMPLATE template0 ENCODING '$name'");
	$dbh->do(q{SET client_encoding = 'UTF8'});
	$dbh->{pg_enable_utf8} = 1;

	subtest $name => sub {
		my $sku = "tee-$lower";
		is(answer($dbh, 'create_item(?, 5)', "$padding $sku $padding"), 'ok', 'a padded SKU is created');
		is_deeply(rows($dbh, 'SELECT sku FROM stock.levels'), [$sku], 'trimmed, with its last letter whole');
		is(answer($dbh, 'create_item(?, 5)', "tee-$upper"), 'ok', 'case that is not ASCII makes another SKU');
		is(sqlstate_of($dbh, 'SELECT stock.create_item(?)', "TEE-$lower"), '22023', 'ASCII case clashes');
		ok(index(encode('UTF-8', $dbh->errstr), encode('UTF-8', $sku)) >= 0, 'and the error names the existing SKU');

		my $longest = $lower x int(255 / $bytes);
		is(answer($dbh, 'place_order(?, ?)', $longest, $sku), 'ok', "a key's 255 bytes are the database's");
		is(sqlstate_of($dbh, 'SELECT stock.place_order(?, ?)', "$longest$lower", $sku),
			'22001', 'one letter more is too long');

		is( value(
				$dbh,
				q{SELECT detail->'short'->0->>'sku' FROM stock.place_cart('o', ?)},
				qq([{"sku": "$sku", "quantity": 9}])),
			$sku,
			'a SKU goes into JSON and comes out again');

		answer($dbh, q{set_sale(?, ARRAY[?], max_per_address => 1, required_tags => ARRAY[?])}, $lower, $sku, $upper);
		my $order = 'SELECT outcome, detail->>$$in_review$$ FROM stock.place_order(?, ?, sale_key => ?, context => ?)';
		is_deeply(
			[
				map { @{ rows($dbh, $order, $_, $sku, $lower, qq({"address": "$_", "tags": ["$upper"]})) } }
				  "1 Rue $lower",
				"1  RUE $lower ",
				"1 Rue $lower$lower"
			],
			[ 'ok|', 'ok|true', 'ok|' ],
			'tags and addresses are compared');

		my $key = 'x' . $lower x 120;
		$dbh->do(
			q{CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql
			  AS $$ BEGIN RAISE '%', repeat(OLD.order_key, 20); END $$;
			  CREATE TRIGGER jam AFTER UPDATE ON stock.order_record FOR EACH ROW EXECUTE FUNCTION jam()});
		answer($dbh, q{place_order(?, ?, ttl => '1 ms')}, $key, "tee-$upper");
		like(wait_until('the failure', sub { health_row($dbh, 'expiry_failures')->{detail} }),
			qr/'$key'/, 'health names an order that the worker cannot expire');
		my @states = map { sqlstate_of($dbh, q{SELECT stock.place_cart('o', ?)}, qq([{"$_$key": 1}])) } '', 'x';
		is("@states", '22023 22023', 'an error cuts no letter in half');
		$dbh->do('DROP FUNCTION jam CASCADE');
		answer($dbh, q{place_order(?, ?, ttl => '1 ms')}, $upper, "tee-$upper");
		ok(wait_for_status($dbh, $upper, 'cancelled: expired'), 'the worker expires orders');
		audit_is_empty($node, 'the audit is empty', $name);
	};
}

# In LATIN1 these two letters have the bytes of UTF-8's no-break space.
answer($connections{LATIN1}, 'create_item(?, 7)', "Â\N{U+A0}mug");
ok(value($connections{LATIN1}, q{SELECT stock.available('mug') IS NULL}), 'LATIN1 is not trimmed as if it were UTF-8');

done_testing;
