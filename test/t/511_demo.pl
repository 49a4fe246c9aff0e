# make demo, with fewer units.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

local $ENV{STOCK_SCRATCH} = PostgreSQL::Test::Utils::tempdir_short();

# The demo knows its clients by the name that pgbench gives itself.
delete $ENV{PGAPPNAME};

command_checks_all(
	[qw(make demo UNITS=200)],
	0,
	[
		qr/^  A buyer after the last unit \.+ insufficient$/m,
		qr/ the background worker gave [1-9]\d* back/,
		qr/^\W*Sold and paid\W+200\W+200\W*$/m,
		qr/^\W*Oversold\W+0\W+0\W*$/m,
		qr/^\W*Problems that the audit found\W+0\W+0\W*$/m,
	],
	[],
	'the demo sells every unit once, in both shops');
is_deeply([ glob "$ENV{STOCK_SCRATCH}/*" ], [], 'it leaves no cluster behind');

command_fails_like([qw(make demo UNITS=many)], qr/^demo: UNITS must be a number/, 'a bad size is refused');

done_testing;
