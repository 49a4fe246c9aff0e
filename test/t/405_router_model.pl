# The model test, through a router and three shards on two servers.

use strict;
use warnings;

use StockRouter;
use StockTest;
use Test::More;

# Without a worker, the model decides when orders expire and when levels are settled.
my @nodes  = map { start_node("model$_", conf => 'max_worker_processes = 0') } 0 .. 1;
my @shards = map { create_shard($nodes[ $_ % 2 ], "shard$_") } 0 .. 2;
my $router = create_router($nodes[0], 'router', \@shards);

$nodes[0]->command_ok(
	[ qw(/usr/bin/python3 -B test/model/run_model.py --router --seed 1 --rounds 8 --no-coverage --dsn), $nodes[0]->connstr('router') ],
	'the router agrees with the model');
is(rows_of($router, 'SELECT count(DISTINCT shard) FROM stock.levels, stock.shard_of(shop)'),
	3, 'whose shops were on every shard');
is(rows_of($router, <<'SQL'), "lock_item\nshard_of\ntake_events", 'and which called every routed function');
SELECT proname::text COLLATE "C" FROM pg_proc
WHERE pronamespace = 'stock'::regnamespace AND pg_get_function_identity_arguments(oid) LIKE '%shop text'
EXCEPT SELECT function FROM stock.stats
ORDER BY 1
SQL

done_testing;
