# Feeds examples/load_counts.sql what spreadsheets and shop systems save.  Most files are strings
# here, where no editor or checkout can change their line ends.  Those in test/counts are made up,
# in the shapes of real exports.

use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

my $node = start_node('counts');
my $dbh  = connect_to($node, pg_enable_utf8 => 0);
$dbh->do("CREATE ROLE clerk LOGIN; SELECT stock.grant_access('clerk', 'admin')");

my ($BOM, $NBSP) = ("\xEF\xBB\xBF", "\xC2\xA0");
my @SKUS  = ('MUG', '00123', 'CAFÉ', 'TV 55", A;B\C', '42', '042');
my $PSQL  = $node->config_data('--bindir') . '/psql';
my $shops = 0;
my $shop;

# Makes a shop with three locations and one of each SKU, and one of each of the others.
sub new_shop
{
	my @others = @_;
	$shop = "Shop's " . ++$shops;
	$dbh->do('SELECT * FROM stock.create_item(?, 1, ?)',       undef, $_, $shop) for @SKUS, @others;
	$dbh->do('SELECT * FROM stock.set_location(?, shop => ?)', undef, $_, $shop) for 'north', 'Quay St, 4';
	return;
}

sub loader
{
	my @variables = @_;
	return [
		$PSQL, qw(-XqAt -U clerk -f examples/load_counts.sql -d), $node->connstr('postgres'),
		map { ('-v', $_) } "shop=$shop", @variables
	];
}

# The shop's counts that differ from 1, by SKU or SKU@location
sub counts
{
	my $levels = $dbh->selectall_arrayref(
		q(SELECT concat_ws('@', sku, nullif(location, 'default')), on_hand FROM stock.location_levels
		  WHERE shop = ? AND on_hand <> 1 AND counted_at IS NOT NULL), undef, $shop);
	return { map { @$_ } @$levels };
}

# Loads a file into the last shop.  Returns psql's exit status, its output, and the counts.
sub load_again
{
	my ($file, @variables) = @_;
	IPC::Run::run(loader(@variables), '<', \$file, '&>', \my $output);
	return ($? >> 8, $output, counts());
}

sub load
{
	my @arguments = @_;
	new_shop();
	return load_again(@arguments);
}

sub sums_up
{
	my ($name, $file, $summary, $counts, @variables) = @_;
	return is_deeply([ load($file, @variables) ], [ 0, "$summary\n", $counts ], $name);
}

sub loads
{
	my ($name, $file, $counts, @variables) = @_;
	return sums_up($name, $file, keys(%$counts) . ' loaded, 0 refused', $counts, @variables);
}

sub refuses
{
	my ($name, $file, $message, @variables) = @_;
	my ($status, $output, $counts) = load($file, @variables);
	is_deeply([ $status, $counts ], [ 3, {} ], "$name: nothing is loaded");
	return like($output, $message, "$name: the message");
}

# With partial on, in the last shop: the lines that are refused, each with its problem, and the counts.
sub loads_in_part
{
	my ($name, $file, $problems, $counts, @variables) = @_;
	my ($status, $output, $loaded) = load_again($file, 'partial=on', @variables);
	my %listed = $output =~ /^(\d+)\|[^|]*\|[^|]*\|(.*)$/mg;
	is_deeply([ $status, $loaded, [ sort keys %listed ] ], [ 0, $counts, [ sort keys %$problems ] ], $name) or diag $output;
	like($listed{$_}, qr/$problems->{$_}/, "$name: line $_") for sort keys %$problems;
	return;
}

# Forms of a file

my %same_counts = (
	'plain'                   => "sku,quantity\nMUG,1200\n00123,0\n",
	'no last line end'        => "sku,quantity\nMUG,1200\n00123,0",
	'BOM and CRLF'            => "${BOM}sku,quantity\r\nMUG,1200\r\n00123,0\r\n",
	'CR'                      => "sku,quantity\rMUG,1200\r00123,0\r",
	'mixed line ends'         => "sku,quantity\r\nMUG,1200\n\r00123,0\r\r\n\x1A",
	'breaks in cells of CRLF' => qq(sku,note,quantity\r\nMUG,"a\nb",1200\r\n00123,"c\rd\r\ne",0\r\n),
	'semicolons'              => "sep=;\nsku;quantity\nMUG;1200,00\n00123;0,0\n",
	'tabs'                    => "sku\tquantity\nMUG\t1200.0\n00123\t0\n",
	'bars'                    => qq(sku|note|quantity\nMUG|"a|b"|1200.0000\n00123||0\n),
	'blank lines'             => "\nsku,quantity\n\nMUG,1200\n  \n00123,0\n\n\n",
	'padded cells'            => " SKU , Quantity \n MUG$NBSP, 1200\t\n \"00123\" , 0 \n",
	'BOM and quotes'          => qq($BOM"a,","sku","quantity"\n"","MUG","1200"\n"","00123","0"\n),
	'a title'                 => "Count of sku, by quantity\n\nsku,quantity\nMUG,1200\n00123,0\n",
	'a header of two lines'   => qq("shelf\nmark",sku,quantity\n7,MUG,1200\n8,00123,0\n),
	'more columns, reordered' => qq(bin,quantity,note,sku\n7,1200,"a,5,\n""b"",6",MUG\n8,0,,00123\n),
	'quotes in bare cells'    => qq(note,sku,quantity\n9" high,MUG,1200\n"Best" in 12",00123,0\n),
	'two cells of two lines'  => qq(a,sku,b,quantity\n"x\n",MUG,"\n\n""\ny",1200\n,00123,,0\n),
	'COPY\'s marks in a cell' => qq(sku,quantity,note\nMUG,1200,"\n\\.\n\x01\x02\\N"\n00123,0,\x02\n),
	'cells marked as text'    => qq(sku,quantity\n'MUG,'1200\n="00123",+0\n),);
loads($_, $same_counts{$_}, { MUG => 1200, '00123' => 0 }) for sort keys %same_counts;

loads('quotes, delimiters and a backslash in a SKU', qq(sku,quantity\n"TV 55"", A;B\\C",5\n), { $SKUS[3] => 5 });
loads('a SKU in quotes of its own', qq(sku,quantity\n"""A""",5\n), { '"A"' => 5 }, 'create_missing=on');
loads('UTF-8',        "sku,quantity\nCAFÉ,5\n",    { 'CAFÉ' => 5 });
loads('Windows-1252', "sku,quantity\nCAF\xC9,5\n", { 'CAFÉ' => 5 }, 'encoding=WIN1252');
loads('other column names', "Item No.;Qty\nMUG;5\n", { MUG => 5 }, 'sku_column=item no.', 'quantity_column=Qty');
loads('SKUs that differ in zeros', "sku,quantity\n42,5\n042,6\n", { 42 => 5, '042' => 6 });
loads('create_missing', "sku,quantity\n007,5\n", { '007' => 5 }, 'create_missing=on');

refuses('an empty file',     '',                                 qr/found no header/);
refuses('no header',         "MUG,5\n00123,6\n",                 qr/found no header.*line 1 is: MUG,5/s);
refuses('a column twice',    "sku,quantity,quantity\nMUG,5,6\n", qr/found no header/);
refuses('only a header',     "sku,quantity\n\n,\n",              qr/no rows/);
refuses('another encoding',  "sku,quantity\nCAF\xC9,5\n",        qr/invalid byte sequence.*line 2.*set encoding/s);
refuses('the line \.',       "sku,quantity\nMUG,5\n\\.\n042,6\n", qr/^3\|\\\.\|.*this row has 1/m);
refuses('an unclosed quote', qq(sku,quantity,note\n042,1,\nMUG,5,"a\n$_), qr/line 3 has an unclosed quote/, 'partial=on')
  for "CAFÉ,6,b\n", qq(CAFÉ,6,"b"\n);

{
	my $nothing = PostgreSQL::Test::Utils::tempdir();
	local $ENV{PATH} = $nothing;
	loads("without awk: $_", $same_counts{$_}, { MUG => 1200, '00123' => 0 }) for 'BOM and CRLF', 'two cells of two lines';
	refuses('without awk: mixed line ends', $same_counts{'mixed line ends'},     qr/line 2.*one kind of line end/s);
	# From version 18 on, psql reads that line as a row.
	refuses('without awk: the line \.',     "sku,quantity\nMUG,5\n\\.\n042,6\n", qr/line 3 is just|^3\|.*this row has 1/m);

	append_to_file("$nothing/awk", "#!/bin/sh\necho sku,quantity; echo MUG,5; exit 2\n");
	chmod 0755, "$nothing/awk";
	refuses('reading breaks off', '', qr/could not be read to its end/);
}

# Bad rows

my @quantities = ('1.200', '1,200', '1.000', '1,000.00', '2.5', '2.5000', '1E+3', '#N/A', '-', '"5"0');
new_shop();
loads_in_part(
	'quantities that need a guess',
	join('', "sku;quantity\n", map { "Q$_;$quantities[$_]\n" } keys @quantities),
	{ map { $_ + 2 => 'digits only' } keys @quantities },
	{}, qw(create_missing=on negative=zero empty=skip));

# Each of these would otherwise become an item.
my @bad_rows = (
	[ 'MUG,1,200'       => 'the header has 2 cells and this row has 3' ],
	[ 'JUG'             => 'this row has 1' ],
	[ '123,5'           => 'may be 00123 without' ],
	[ '42,5'            => 'may be 042 without' ],
	[ '1.23457E+12,5'   => 'rounded number' ],
	[ '"JUG"S,5'        => 'stray quote' ],
	[ 'Total,49'        => 'a total' ],
	[ 'mug,5'           => 'invalid: .*MUG' ],
	[ 'x' x 256 . ',5'  => '^invalid: sku .*255' ],
	[ 'BIG,' . '9' x 16 => '^invalid: quantity .*at most' ],
	[ 'HUGE,' . '9' x 30 => 'too large' ],
	[ 'A,-1'            => 'negative=zero' ],
	[ 'B,'              => 'empty=skip' ],
	[ 'C,5'             => 'duplicate_sku: also on line 16.*duplicates=sum' ],
	[ 'C ,6'            => 'duplicate_sku: also on line 15' ],
	[ qq("D\nE",5)      => 'line break' ]);
my $bad_file = join '', "sku,quantity\n", (map { "$_->[0]\n" } @bad_rows), "CAFÉ,5\n";
refuses('bad rows', $bad_file, qr/nothing was loaded: mend the rows/, 'create_missing=on');
loads_in_part('bad rows', $bad_file, { map { $_ + 2 => $bad_rows[$_][1] } keys @bad_rows }, { 'CAFÉ' => 5 }, 'create_missing=on');

refuses('an unknown SKU after a cell of two lines',
	qq(sku,quantity,note\r\nMUG,5,"a\nb"\r\nJUG,5,\r\n), qr/^4\|JUG\|5\|unknown_sku: .*create_missing/m);
refuses('an old count', "sku,quantity\nMUG,5\n", qr/stale_count/, 'counted_at=2020-01-01 00:00Z');
like(
	(load("sku,quantity\nJUG,5\nMUG,6\n", 'partial=on'))[1],
	qr/\A2\|JUG\|5\|unknown_sku.*\n1 loaded, 1 refused\n\z/,
	'partial lists the refused rows, and then counts them');

for my $duplicates (qw(refuse sum))
{
	new_shop();
	loads_in_part(
		"a refused row takes its duplicates with it, duplicates=$duplicates",
		"sku,quantity\nMUG,5\nMUG,-2\n042,1,200\n042,5\nCAFÉ,5\n",
		{ 2 => 'duplicate_sku.*line 3', 3 => 'negative', 4 => 'cells', 5 => 'duplicate_sku.*line 4' },
		{ 'CAFÉ' => 5 },
		"duplicates=$duplicates");
}

# Rows that are skipped, and the options

sums_up(
	'rows that are no counts',
	"sku,quantity,note\nMUG,5,\nMUG,not stocked,\n042,Not Stocked,\n,,image\n,,\n,7,\nJUG,parent,\n",
	'1 loaded, 0 refused, 6 skipped (2 not stocked, 1 stocked by the parent product, 3 without a SKU)', { MUG => 5 });
loads('negative=zero', "sku,quantity\nMUG,-1\n042,'-20\n42,-3.0000\n", { MUG => 0, '042' => 0, 42 => 0 }, 'negative=zero');
sums_up(
	'empty=skip', qq(sku,quantity\nMUG,\nMUG,5\nJUG,""\n),
	'1 loaded, 0 refused, 2 skipped (2 without a quantity)', { MUG => 5 },
	'empty=skip', 'create_missing=on');
sums_up(
	'duplicates=sum', "sku,quantity\nMUG,5\n042,2\n MUG,6\nMUG,-2\n",
	'4 loaded, 0 refused', { MUG => 11, '042' => 2 },
	'duplicates=sum', 'negative=zero');

refuses($_, "sku,quantity\nMUG,5\n", qr/${\ s{=.*}{}r} is ".*": give /, $_)
  for qw(negative=skip empty=zero duplicates=on partial=maybe batch_size=0 encoding=UTF-16);
refuses("counted_at=$_", "sku,quantity\nNEW,5\n", qr/give the time of day/, "counted_at=$_", 'create_missing=on')
  for '2025-03-01', '2025-03-01 +01:00', 'March 1, 2025', 'today';
loads("counted_at=$_", "sku,quantity\nNEW,5\n", { NEW => 5 }, "counted_at=$_", 'create_missing=on')
  for '2025-03-01T00:00:00Z', 'now';

my $text = q{it's "a" \\ :shop `b` $(c) %s $$};
$dbh->do('SELECT * FROM stock.set_location(?, shop => ?)', undef, $text, $shop);
is_deeply(
	[ load_again("$text;quantity\nMUG;5\n", map { "$_=$text" } qw(sku_column location reason)) ],
	[ 0, "1 loaded, 0 refused\n", { NEW => 5, "MUG\@$text" => 5 } ],
	'variables are only text');
is_deeply($dbh->selectcol_arrayref('SELECT sku FROM stock.movements WHERE reason = ?', undef, $text),
	['MUG'], 'the reason is in the ledger');

# Apostrophes

new_shop(qw(25970 '7 '8 '9 9));
loads_in_part(
	'an apostrophe never makes a second item',
	"sku,quantity\n'25970,2\n'7,3\n8,4\n'9,5\n'10,6\n11,7\n'11,8\n",
	{ 4 => "has '8 with an apostrophe", 5 => "both '9 and 9", 7 => 'duplicate_sku', 8 => 'duplicate_sku' },
	{ 25970 => 2, "'7" => 3, 10 => 6 },
	'create_missing=on');

# Locations

my $places = qq(sku,place,quantity\nMUG,north,5\nMUG,"Quay St, 4",6\nMUG, default ,7\n042,,8\n);
loads('a row for each location',
	$places, { 'MUG@north' => 5, 'MUG@Quay St, 4' => 6, MUG => 7, '042@north' => 8 },
	'location_column=Place', 'location=north');
like((load_again("sku,quantity\nMUG,5\n"))[1], qr/^2\|MUG\|5\|location_required: .*location_column/m, 'no location for an item at several');
refuses('no such column', $places, qr/found no header.*"site"/, 'location_column=site');
loads_in_part(
	'bad locations',
	"sku,place,quantity\nMUG,north,5\nMUG,west,6\n042,,8\nMUG,north,-1\nMUG,default,7\n",
	{ 2 => 'duplicate_sku', 3 => 'unknown_location.*"west".*set_location', 4 => 'location is empty', 5 => 'negative' },
	{ MUG => 7 },
	'location_column=place');

# Exports, as they are saved

sub export_loads
{
	my ($name, $summary, $counts, @variables) = @_;
	return sums_up($name, slurp_file("test/counts/$name.csv"), $summary, $counts, 'create_missing=on', @variables);
}

export_loads(
	'shopify_inventory', '4 loaded, 0 refused, 2 skipped (1 not stocked, 1 without a SKU)',
	{ 'MUG@north' => 12, 'MUG@Quay St, 4' => 3, '25970@north' => 7, '25971@north' => 0 },
	'quantity_column=On hand (current)', 'location_column=Location', 'negative=zero');
export_loads(
	'shopify_inventory_wide', '1 loaded, 0 refused, 1 skipped (1 not stocked)',
	{ 'MUG@Quay St, 4' => 3 },
	'quantity_column=Quay St, 4', 'location=Quay St, 4');
export_loads(
	'shopify_products', '4 loaded, 0 refused, 2 skipped (2 without a SKU)',
	{ MUG => 13, 25970 => 7, 25971 => 0 },
	'sku_column=Variant SKU', 'quantity_column=Variant Inventory Qty', 'negative=zero', 'duplicates=sum');
export_loads(
	'woocommerce_products',
	'4 loaded, 0 refused, 3 skipped (1 stocked by the parent product, 1 without a SKU, 1 without a quantity)',
	{ MUG => 10, 25970 => 7, 25971 => 0, TOWEL => 30 },
	'quantity_column=Stock', 'negative=zero', 'empty=skip');
export_loads(
	'magento_sources', '4 loaded, 0 refused',
	{ MUG => 5, 'MUG@north' => 1200, 'Apron S' => 0, '25971@north' => 0 },
	'location_column=source_code', 'negative=zero');

# More rows than go into one call

my $long = join '', "sku,quantity\n", map { "L$_,2\n" } 1 .. 10_500;
refuses('a refusal in the last call', "${long}mug,2\n", qr/^10502\|mug\|2\|invalid/m, 'create_missing=on');
loads('several calls', $long, { map { ("L$_" => 2) } 1 .. 10_500 }, 'create_missing=on');

# Batches

my $three = "sku,quantity\nMUG,5\nCAFÉ,6\n042,7\n";
refuses('the check finds an unknown SKU in the last batch', "${three}ZIP,8\n", qr/^5\|ZIP\|8\|unknown_sku/m, 'batch_size=1');
refuses('the check finds twins in two batches',
	"${three}zip,8\nZIP,9\n", qr/^6\|ZIP\|9\|.*only in case.*line 5/m, 'batch_size=1', 'create_missing=on');
loads_in_part('partial, in batches',
	"${three}ZIP,8\nMUG,9\n", { 2 => 'duplicate', 5 => 'unknown_sku', 6 => 'duplicate' }, { 'CAFÉ' => 6, '042' => 7 },
	'batch_size=1');

my $three_path = PostgreSQL::Test::Utils::tempdir() . '/three.csv';
append_to_file($three_path, $three);

# Loads 042, CAFÉ and MUG in a batch each.  Stops the check at MUG, and then the load at CAFÉ to run
# a statement.  Returns what load does.
sub load_around
{
	my ($meanwhile) = @_;
	new_shop();
	my @holders = map { connect_to($node, pg_enable_utf8 => 0) } 1, 2;
	my $hold    = sub {
		my ($holder, $sku) = @_;
		$holder->do("BEGIN; SET LOCAL lock_timeout = '20 s'");
		ok($holder->selectrow_array('SELECT ok FROM stock.lock_item(?, ?)', undef, $sku, $shop), "$sku is free");
	};
	my $waits_for = sub { wait_for_query($dbh, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $_[0]{pg_pid} = ANY (pg_blocking_pids(pid))") };

	$hold->($holders[0], 'MUG');
	my $output;
	my $run = IPC::Run::start(loader('batch_size=1'), '<', $three_path, '&>', \$output);
	$waits_for->($holders[0]);
	$hold->($holders[1], 'CAFÉ');
	is_deeply(counts(), {}, 'the check holds no earlier item, and commits nothing');

	$holders[0]->do('COMMIT');
	$waits_for->($holders[1]);
	is_deeply(counts(), { '042' => 7 }, 'a batch commits while later ones are still to come');
	$dbh->do($meanwhile, undef, $shop);
	$holders[1]->do('COMMIT');
	$run->finish;
	return ($? >> 8, $output, counts());
}

my ($status, $output, $counts) = load_around(q(SELECT * FROM stock.increment('MUG', 10, shop => ?)));
is_deeply([ $status, $counts ], [ 0, { MUG => 15, 'CAFÉ' => 6, '042' => 7 } ], 'a delivery during the load is kept');
my ($time) = $output =~ /repeat it with counted_at=(\S+)\n3 loaded, 0 refused\n\z/;
is($dbh->selectrow_array('SELECT count(*) FROM stock.location_levels WHERE shop = ? AND counted_at = ?', undef, $shop, $time),
	3, 'all batches have the counted_at that was shown');
is_deeply([ load_again($three, 'batch_size=2', "counted_at=$time") ], [ 0, "3 loaded, 0 refused\n", $counts ], 'a repeat changes nothing');

($status, $output, $counts) = load_around(q(SELECT * FROM stock.set_on_hand('MUG', 9, shop => ?)));
is_deeply([ $status, $counts ], [ 3, { MUG => 9, 'CAFÉ' => 6, '042' => 7 } ], 'a newer count during the load stands');
like($output, qr/^2\|MUG\|5\|stale_count.*2 loaded, 1 refused: .*changed after the check/ms, 'and is reported');

audit_is_empty($node);
done_testing;
