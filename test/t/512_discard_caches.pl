# Under debug_discard_caches, an invalidation arrives during every catalog lookup.
# What the library caches must still be loaded, and a mismatch still be reported.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

my $node = start_node('discard', conf => 'stock.expiry = off');
plan skip_all => 'needs a server with assertions: make test-assert'
  unless $node->safe_psql('postgres', 'SHOW debug_assertions') eq 'on';

my $dba  = connect_to($node);
my $app  = connect_to($node, RaiseError => 0);
my $take = q(SELECT outcome FROM stock.decrement('mug', 1));

$dba->do(q(SELECT * FROM stock.create_item('mug', 10)));
$app->do("SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'");
$app->do('SET debug_discard_caches = 1') or die $app->errstr;
is($app->selectrow_array($take), 'ok', 'a call ends');

$dba->do('ALTER INDEX stock.item_sku_key RENAME TO renamed');
$app->do($take);
like($app->errstr, qr/Index "item_sku_key" is missing/, 'so does one that misses an index');

$dba->do('ALTER INDEX stock.renamed RENAME TO item_sku_key');
is($app->selectrow_array($take), 'ok', 'calls work again once it is back');
is($dba->selectrow_array(q(SELECT stock.available('mug'))), 8, 'two units were taken');

done_testing;
