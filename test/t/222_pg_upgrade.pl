# pg_upgrade into a new cluster of the same version, with the library preloaded in both.
use strict;
use warnings;

use Cwd qw(getcwd);
use PostgreSQL::Test::Utils;
use StockFaults;
use StockFaults::Sample;
use StockTest;
use Test::More;

my $old = start_node('old');
my $new = new_node('new');
my $dbh = connect_to($old);
fill_sample($dbh);
$dbh->do(q{UPDATE stock.bucket SET changed_at = now() + interval '1 hour'});    # no merges
my $contents   = contents_of($dbh);
my $privileges = privileges_of($dbh);

# Expiry is on in the servers that pg_upgrade starts, where no worker may write.
set_for_server($dbh, 'stock.expiry', 'off');
wait_for_worker_visit($dbh);
$dbh->do($_) for 'ALTER DATABASE postgres RESET stock.expiry', 'ALTER SYSTEM RESET stock.expiry';
$old->stop;

my $bindir = $old->config_data('--bindir');
my $cwd    = getcwd;
chdir $new->basedir or die "chdir: $!";
command_ok(
	[
		'pg_upgrade', '--no-sync',    '--socketdir', $new->host, '-b', $bindir,
		'-d',         $old->data_dir, '-p',          $old->port, '-B', $bindir,
		'-D',         $new->data_dir, '-P',          $new->port
	],
	'pg_upgrade');
chdir $cwd or die "chdir: $!";

$new->append_conf('postgresql.conf', 'stock.expiry = off');
$new->start;
$dbh = connect_to($new);
is_deeply(contents_of($dbh),   $contents,   'every row is there, and nothing expired on the way');
is_deeply(privileges_of($dbh), $privileges, 'so is every privilege, and no other');
overdue_orders_expire($dbh, 'the worker serves the new cluster');
sample_works($dbh, 'business goes on');
command_like(
	[ 'pg_dump', $new->connstr('postgres') ],
	qr/^COPY stock\.order_record /m,
	'pg_dump still dumps the tables');

done_testing;
