# make demo-cluster, with fewer shops.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

local $ENV{SHOPS} = 8;
local $ENV{STOCK_SCRATCH} = PostgreSQL::Test::Utils::tempdir_short();
command_checks_all(['router/demo/run'], 0, [ qr/^ *all +\| +\| +8 \| +800 \| +800 \| +[1-9]\d* \| +0$/m, qr/^Audit: no problems/m ],
	[], 'the demo sells every unit once');

done_testing;
