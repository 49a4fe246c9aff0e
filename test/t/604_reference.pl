# Holds the reference pages against the catalog, and every page's links against their targets.

use strict;
use warnings;

use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

# Maps the headings of one depth to the text under them.
sub sections
{
	my ($page, $marks) = @_;
	return slurp_file($page) =~ /^\Q$marks\E ([^\n]+)\n(.*?)(?=^#{1,${\ length $marks}} |\z)/msg;
}

# The words in backquotes in the first column of a text's tables.
sub row_names
{
	my ($text) = @_;
	return [ sort map { /`([^`]+)`/g } $text =~ /^\|([^|]*)\|/mg ];
}

my $node = start_node('reference');
my $dbh  = connect_to($node);
$dbh->do("CREATE ROLE $_; SELECT stock.grant_access('$_', '$_')") for qw(read sell admin);

my %topic    = sections('docs/reference.md',  '##');
my %function = sections('docs/reference.md',  '###');
my %view     = sections('docs/views.md',      '##');
my %advice   = sections('docs/operations.md', '###');

my $functions = $dbh->selectall_hashref(<<'SQL', 'name');
SELECT proname AS name, pg_get_function_arguments(oid) AS arguments, pg_get_function_result(oid) AS result,
       (SELECT level FROM unnest('{read, sell, admin}'::text[]) level
        WHERE has_function_privilege(level, oid, 'EXECUTE') LIMIT 1)
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace AND prorettype <> 'internal'::regtype
SQL
is_deeply([ sort grep { /^[a-z_]+$/ } keys %function ], [ sort keys %$functions ], 'every function has a section');

for my $name (sort keys %$functions)
{
	my ($arguments, $result, $level) = @{ $functions->{$name} }{qw(arguments result level)};
	for ($arguments)
	{
		s/timestamp with time zone/timestamptz/g;
		s/double precision/float8/g;
		s/ DEFAULT / = /g;
		s/::[^,]+|"//g;
	}
	my $scope = $arguments =~ /\bshop text/ ? '' : ' · all shops';
	$arguments =~ s/, shop text = 'default'$//;
	$result =
	  $result =~ /^TABLE\((.*)\)$/
	  ? join ', ', map { /(\w+)/ && "`$1`" } split /, /, $1
	  : '`' . $result =~ s/^SETOF stock\.//r . '`';

	my ($shown) = split /\n/, $function{$name} // '';
	is($shown =~ s/(?:one row|rows) of //r, "`$name($arguments)` → $result · $level$scope", "the signature of $name");
}

my $views = $dbh->selectall_hashref(<<'SQL', 'name');
SELECT table_name AS name, array_agg(column_name::text) FILTER (WHERE column_name <> 'shop') AS columns
FROM information_schema.views JOIN information_schema.columns USING (table_schema, table_name)
WHERE table_schema = 'stock' GROUP BY 1
SQL
is_deeply([ sort keys %view ], [ sort keys %$views ], 'every view has a section');
for my $name (sort keys %$views)
{
	is_deeply([ grep { $view{$name} !~ /`$_`/ } @{ $views->{$name}{columns} } ], [], "the columns of $name");
}

my $settings = $dbh->selectall_arrayref(
	q{SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'stock.%'});
is_deeply(
	{ $topic{Settings} =~ /^\| `(.*?)` \| `(.*?)` \|/mg },
	{ map { @$_ } @$settings },
	'every setting and its default');

is_deeply(
	row_names($advice{'Health checks'}),
	$dbh->selectcol_arrayref('SELECT name FROM stock.health() ORDER BY 1'),
	'every health check');

my @outcomes = grep { $_ ne 'error' } slurp_file('src/domain/verdict.h') =~ /X\(\w+, "(\w+)"\)/g;
is_deeply(row_names($topic{Outcomes}), [ sort @outcomes ], 'every outcome');

my @kinds = slurp_file('src/domain/event.c') =~ /\[EVENT_\w+\] = "(\w+)"/g;
is_deeply(row_names($topic{Events}), [ sort @kinds ], 'every kind of event');

# The anchor that GitHub gives to each heading.
sub anchors
{
	my ($page) = @_;
	return map { lc s/[^\w -]//gr =~ tr/ /-/r } slurp_file($page) =~ /^#+ (.*)$/mg;
}

for my $page (glob '*.md docs/*.md examples/*.md')
{
	my @broken = grep {
		my ($path, $anchor) = split /#/;
		my $target = $path eq '' ? $page : dirname($page) . "/$path";
		!-e $target || defined $anchor && !grep { $_ eq $anchor } anchors($target);
	} map { (/\]\(([^):\s]+)\)/g, /^\[\w+\]: ([^:\s]+)$/mg) } slurp_file($page);
	is("@broken", '', "the links of $page");
}

done_testing;
