# Feeds examples/load_counts.sql what spreadsheets save.  The files are strings here,
# where no editor or checkout can change their line ends.

use strict;
use warnings;

use IPC::Run ();
use StockTest;
use Test::More;

my $node = start_node('counts');
my $dbh  = connect_to($node, pg_enable_utf8 => 0);
$dbh->do("CREATE ROLE clerk LOGIN; SELECT stock.grant_access('clerk', 'admin')");

my ($BOM, $NBSP) = ("\xEF\xBB\xBF", "\xC2\xA0");
my @SKUS  = ('MUG', '00123', 'CAFÉ', 'TV 55", A;B\C', '42', '042');
my $shops = 0;

# Loads a file into a new shop that has one of each SKU.  Returns psql's exit status, its
# output, and the counts that differ from 1.
sub load
{
	my ($file, @variables) = @_;
	my $shop = "Shop's " . ++$shops;
	$dbh->do('SELECT * FROM stock.create_item(?, 1, ?)', undef, $_, $shop) for @SKUS;

	my @psql = (qw(psql -XqAt -U clerk -f examples/load_counts.sql -d), $node->connstr('postgres'));
	IPC::Run::run([ @psql, map { ('-v', $_) } "shop=$shop", @variables ], '<', \$file, '&>', \my $output);
	my $status = $? >> 8;
	my $levels = $dbh->selectall_arrayref('SELECT sku, on_hand FROM stock.levels WHERE shop = ? AND on_hand <> 1', undef, $shop);
	return ($status, $output, { map { @$_ } @$levels });
}

sub loads
{
	my ($name, $file, $counts, @variables) = @_;
	return is_deeply([ load($file, @variables) ], [ 0, keys(%$counts) . " loaded, 0 refused\n", $counts ], $name);
}

sub refuses
{
	my ($name, $file, $message, @variables) = @_;
	my ($status, $output, $counts) = load($file, @variables);
	is_deeply([ $status, $counts ], [ 3, {} ], "$name: nothing is loaded");
	return like($output, $message, "$name: the message");
}

my %same_counts = (
	'plain'                   => "sku,quantity\nMUG,1200\n00123,0\n",
	'no last line end'        => "sku,quantity\nMUG,1200\n00123,0",
	'BOM and CRLF'            => "${BOM}sku,quantity\r\nMUG,1200\r\n00123,0\r\n",
	'CR'                      => "sku,quantity\rMUG,1200\r00123,0\r",
	'semicolons'              => "sep=;\nsku;quantity\nMUG;1200,00\n00123;0,0\n",
	'tabs'                    => "sku\tquantity\nMUG\t1200.0\n\t\n00123\t0\n",
	'blank rows'              => "\nsku,quantity\n\nMUG,1200\n,\n  \n00123,0\n\n\n",
	'padded cells'            => " SKU , Quantity \n MUG$NBSP, 1200\t\n \"00123\" , 0 \n",
	'BOM and quotes'          => qq($BOM"sku","quantity"\n"MUG","1200"\n"00123","0"\n),
	'a title'                 => "Count of sku, by quantity\n\nsku,quantity\nMUG,1200\n00123,0\n",
	'more columns, reordered' => qq(bin,quantity,note,sku\n7,1200,"a,5,\n""b"",6",MUG\n8,0,,00123\n),);
loads($_, $same_counts{$_}, { MUG => 1200, '00123' => 0 }) for sort keys %same_counts;

loads('quotes, delimiters and a backslash in a SKU', qq(sku,quantity\n"TV 55"", A;B\\C",5\n), { $SKUS[3] => 5 });
loads('UTF-8',        "sku,quantity\nCAFÉ,5\n",    { 'CAFÉ' => 5 });
loads('Windows-1252', "sku,quantity\nCAF\xC9,5\n", { 'CAFÉ' => 5 }, 'encoding=WIN1252');
loads('other column names', "Item No.;Qty\nMUG;5\n", { MUG => 5 }, 'sku_column=item no.', 'quantity_column=Qty');
loads('SKUs that differ in zeros', "sku,quantity\n42,5\n042,6\n", { 42 => 5, '042' => 6 });
loads('create_missing', "sku,quantity\n007,5\n", { '007' => 5 }, 'create_missing=on');

for my $quantity ('1.200', '1,200', '1.000', '1,000.00', '2.5', '-3', '1E+3', '#N/A', '')
{
	refuses("the quantity \"$quantity\"", "sku;quantity\n00123;5\n\nMUG;$quantity\n", qr/^4\|MUG\|.*digits only$/m);
}

# Each of these would otherwise become an item.
my %bad_rows = (
	'MUG,1,200'     => 'the header has 2 cells and this row has 3',
	'JUG'           => 'this row has 1',
	'123,5'         => 'may be 00123 without',
	'42,5'          => 'may be 042 without',
	'1.23457E+12,5' => 'rounded number',
	'"JUG,5'        => 'unclosed quote',
	'Total,49'      => 'a total',
	',5'            => 'invalid: .*sku',
	'mug,5'         => 'invalid: .*MUG',
	"JUG,5\nJUG ,6" => 'duplicate_sku',);
for my $row (sort keys %bad_rows)
{
	refuses($bad_rows{$row}, "sku,quantity\n$row\nCAFÉ,5\n", qr/^2\|.*$bad_rows{$row}/m, 'create_missing=on');
}

refuses('an unknown SKU after a cell of two lines',
	qq(sku,quantity,note\nMUG,5,"a\nb"\nJUG,5,\n), qr/^4\|JUG\|5\|unknown_sku$/m);
refuses('an old count', "sku,quantity\nMUG,5\n", qr/stale_count/, 'counted_at=2020-01-01 00:00Z');
refuses('an empty file',    '',                                 qr/found no header/);
refuses('no header',        "MUG,5\n00123,6\n",                 qr/found no header/);
refuses('a column twice',   "sku,quantity,quantity\nMUG,5,6\n", qr/found no header/);
refuses('only a header',    "sku,quantity\n\n",                 qr/no rows/);
refuses('another encoding', "sku,quantity\nCAF\xC9,5\n",        qr/invalid byte sequence.*line 2/s);
refuses('mixed line ends',  "sku,quantity\r\nMUG,5\n00123,6\r\n", qr/unquoted newline/);

is_deeply(
	[ load("sku,quantity\nJUG,5\nMUG,6\n", 'partial=on') ],
	[ 0, "2|JUG|5|unknown_sku\n1 loaded, 1 refused\n", { MUG => 6 } ],
	'partial loads the good rows and lists the others');

audit_is_empty($node);
done_testing;
