# Indexes, constraints and triggers that a DBA adds to the private tables while backends are warm.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample qw(private_tables);
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node = start_node('dba', conf => 'deadlock_timeout = 50ms');
my ($dbh, $warm) = map { connect_to($node) } 1 .. 2;
$dbh->do(q{CREATE EXTENSION amcheck; CREATE ROLE seller; SELECT stock.grant_access('seller', 'sell')});
answer($dbh, q{create_item('tee', 1000)});
$warm->do('SET SESSION AUTHORIZATION seller');
answer($warm, q{place_order('warm', 'tee', buyer => 'ann')});

sub start_shoppers
{
	return StockFaults::Shoppers->start($dbh, connect => sub { connect_to($node) }, pause => 0.005);
}

subtest 'indexes built and dropped under load' => sub {
	my %indexes = (
		plain          => 'INDEX CONCURRENTLY extra ON stock.order_record (status)',
		'on a figure'  => 'INDEX CONCURRENTLY extra ON stock.bucket (available)',
		partial        => q{INDEX extra ON stock.order_record (paid_at) WHERE status = 'paid'},
		expression     => 'INDEX CONCURRENTLY extra ON stock.order_record (upper(payment_ref))',
		unique         => 'UNIQUE INDEX CONCURRENTLY extra ON stock.movement (id) INCLUDE (kind)',
		'like the key' => 'UNIQUE INDEX extra ON stock.order_record (shop, order_key)');
	my $shoppers = start_shoppers();

	# One at a time, because a single expression index sends all of a table's writes through SQL.
	for my $name (sort keys %indexes)
	{
		$dbh->do("CREATE $indexes{$name}");
		$shoppers->wait_for_answers for 1 .. 2;
		is(sqlstate_of($dbh, q{SELECT bt_index_check('stock.extra', heapallindexed => true)}),
			'00000', "$name: it has every row");
		$dbh->do('DROP INDEX CONCURRENTLY stock.extra');
	}

	$dbh->do('CREATE INDEX extra ON stock.order_record USING hash (payment_ref)');
	$shoppers->wait_for_answers for 1 .. 2;
	$shoppers->stop_and_check($dbh, 'no call fails');
	$dbh->do('BEGIN; SET LOCAL enable_seqscan = off');
	ok( value(
			$dbh, q{SELECT bool_and(EXISTS (SELECT FROM stock.orders o WHERE o.payment_ref = p.payment_ref OFFSET 0))
	                  FROM stock.payments p}),
		'hash: it has every row');
	$dbh->do('DROP INDEX stock.extra; COMMIT');
};

subtest 'constraints bind' => sub {
	$dbh->do(q{CREATE UNIQUE INDEX one_each ON stock.order_record (buyer) WHERE shop = 'default'});
	is(sqlstate_of($warm, q{SELECT stock.place_order('second', 'tee', buyer => 'ann')}), '23505', 'a unique index');
	is(answer($warm, q{place_order('warm', 'tee', buyer => 'ann')}), 'replayed', 'which a retry does not violate');
	$dbh->do('DROP INDEX stock.one_each');

	$dbh->do(
		q{ALTER TABLE stock.order_record ADD CONSTRAINT one_each EXCLUDE (buyer WITH =) WHERE (shop = 'default')
	           DEFERRABLE INITIALLY DEFERRED});
	is(sqlstate_of($warm, q{SELECT stock.place_order('second', 'tee', buyer => 'ann')}), '23P01', 'a deferred one');
	$dbh->do('ALTER TABLE stock.order_record DROP CONSTRAINT one_each');

	$dbh->do('ALTER TABLE stock.movement ADD CONSTRAINT modest CHECK (available_delta > -100)');
	is(sqlstate_of($warm, q{SELECT stock.decrement('tee', 100)}), '23514', 'a CHECK');
	$dbh->do('ALTER TABLE stock.movement DROP CONSTRAINT modest');
	is(level($dbh, 'tee'), '999|1|0', 'the failed calls changed nothing');
};

subtest 'row triggers see every change' => sub {
	$dbh->do(
		q{CREATE TABLE trail (tab regclass, timing text, added jsonb, removed jsonb, who name);
		  CREATE FUNCTION trace() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		      INSERT INTO public.trail VALUES (TG_RELID, TG_WHEN, to_jsonb(NEW), to_jsonb(OLD), current_user);
		      RETURN coalesce(NEW, OLD);
		  END $$});
	my @tables = private_tables($dbh);
	$dbh->begin_work;
	for my $table (@tables)
	{
		for my $timing (qw(BEFORE AFTER))
		{
			$dbh->do(
				"CREATE TRIGGER trace_$timing $timing INSERT OR UPDATE OR DELETE ON $table
				 FOR EACH ROW EXECUTE FUNCTION trace();
				 INSERT INTO trail SELECT '$table', '$timing', to_jsonb(t) FROM $table t");
		}
	}
	$dbh->commit;

	my $shoppers = start_shoppers();
	$shoppers->wait_for_answers for 1 .. 3;
	$shoppers->stop_and_check($dbh, 'no call fails');
	is(answer($warm, q{confirm_payment('warm', 'pay')}), 'ok', 'a seller needs no right to what they write');

	for my $table (@tables)
	{
		my $differences = value(
			$dbh, qq{
			SELECT count(*) FROM (
			    SELECT FROM (SELECT added, 1 FROM trail WHERE tab = '$table'::regclass AND timing = 'AFTER'
			                 UNION ALL SELECT removed, -1 FROM trail WHERE tab = '$table'::regclass AND timing = 'AFTER'
			                 UNION ALL SELECT to_jsonb(t), -1 FROM $table t) c (version, n)
			    WHERE version IS NOT NULL GROUP BY version HAVING sum(n) <> 0) d});
		is($differences, 0, "the trail adds up to $table");
	}
	ok( value(
			$dbh,
			q{SELECT count(*) FILTER (WHERE timing = 'BEFORE') >= count(*) FILTER (WHERE timing = 'AFTER') FROM trail}),
		'BEFORE triggers fire too');
	is_deeply(rows($dbh, 'SELECT DISTINCT who = current_user FROM trail WHERE who IS NOT NULL'),
		[1], "all as the tables' owner");
	$dbh->do('DROP FUNCTION trace CASCADE');
};

subtest 'triggers that do more' => sub {
	$dbh->do(
		q{BEGIN;
		  CREATE TABLE copied AS TABLE stock.movement WITH NO DATA;
		  CREATE FUNCTION copy_new() RETURNS trigger LANGUAGE plpgsql
		  AS 'BEGIN INSERT INTO public.copied TABLE added; RETURN NULL; END';
		  CREATE TRIGGER t AFTER INSERT ON stock.movement REFERENCING NEW TABLE added EXECUTE FUNCTION copy_new();
		  SELECT stock.decrement('tee', 7)});
	is_deeply(rows($dbh, 'SELECT available_delta FROM copied'), [-7], 'a transition table is filled');
	$dbh->do('ROLLBACK');

	my $trigger = q{BEGIN;
		CREATE FUNCTION nested() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM stock.%s; RETURN NULL; END $$;
		CREATE TRIGGER t AFTER INSERT ON stock.order_record FOR EACH ROW EXECUTE FUNCTION nested();
		SELECT stock.place_order('nested', 'tee')};
	is(sqlstate_of($dbh, sprintf $trigger, q{available('tee')}), '00000', 'a trigger can read stock');
	$dbh->do('ROLLBACK');
	is(sqlstate_of($dbh, sprintf $trigger, q{decrement('tee')}), '0A000', 'but not change it');
	$dbh->do('ROLLBACK');

	$dbh->do(
		q{BEGIN;
		  SET LOCAL enable_seqscan = off;
		  CREATE TABLE seen (counts bigint);
		  CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		      INSERT INTO public.seen SELECT count(*) FROM stock.movement
		      WHERE kind = 'count' AND order_key IS NULL AND inbound_key IS NULL AND at >= now();
		      RETURN NULL;
		  END $$;
		  SELECT stock.subscribe('all');
		  CREATE TRIGGER t AFTER INSERT ON stock.event FOR EACH ROW EXECUTE FUNCTION look();
		  SELECT stock.set_on_hand_batch('[{"sku": "tee", "quantity": 0}]')});
	is(value($dbh, 'SELECT min(counts) FROM seen'), 1, "it finds a batch's rows by any index");
	$dbh->do('ROLLBACK');
};

subtest 'as whom, and with which search_path, a trigger runs' => sub {
	my $owner = value($dbh, 'SELECT current_user');
	$dbh->do(
		q{CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
		  AS $$ BEGIN RAISE '% with %.', current_user, current_setting('search_path'); END $$});
	my $told = sub {
		my ($timing) = @_;
		$dbh->do("CREATE CONSTRAINT TRIGGER t AFTER INSERT ON stock.movement $timing FOR EACH ROW EXECUTE FUNCTION tell()");
		sqlstate_of($warm, q{SELECT stock.decrement('tee')});
		$dbh->do('DROP TRIGGER t ON stock.movement');
		return $warm->errstr =~ /ERROR: +(.*)\./ ? $1 : undef;
	};
	my $at_commit = $dbh->{pg_server_version} >= 180000 ? $owner : 'seller';
	is($told->('NOT DEFERRABLE'),     "$owner with pg_catalog, pg_temp",   'an immediate one');
	is($told->('INITIALLY DEFERRED'), qq{$at_commit with "\$user", public}, 'a deferred one');
	$dbh->do('ALTER FUNCTION tell SECURITY DEFINER SET search_path = public, pg_temp');
	is($told->($_), "$owner with public, pg_temp", "$_, with a function that fixes both")
	  for 'NOT DEFERRABLE', 'INITIALLY DEFERRED';
};

subtest 'what cannot work is refused' => sub {
	$dbh->do(q{CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'});
	my $skip  = 'FOR EACH ROW EXECUTE FUNCTION skip()';
	my @cases = (
		[ 'a skipped update', '09000', "CREATE TRIGGER t BEFORE UPDATE ON stock.bucket $skip" ],
		[ 'a skipped insert', '09000', "CREATE TRIGGER t BEFORE INSERT ON stock.order_record $skip" ],
		[ 'a rule that adds', '0A000', 'CREATE RULE r AS ON INSERT TO stock.order_record DO ALSO NOTIFY moved' ],
		[ 'a rule that skips', '0A000', 'CREATE RULE r AS ON UPDATE TO stock.bucket DO INSTEAD NOTHING' ],
		[ 'an added column',  '55000', 'ALTER TABLE stock.order_record ADD note text' ],
		[ 'a changed type',   '55000', 'ALTER TABLE stock.bucket ALTER depth TYPE bigint' ],
		[ 'a missing index',  '55000', 'ALTER TABLE stock.order_record DROP CONSTRAINT order_record_pkey' ]);
	for my $case (@cases)
	{
		my ($name, $state, $ddl) = @$case;
		$dbh->do("BEGIN; SELECT stock.place_order('before', 'tee'); $ddl");
		is(sqlstate_of($dbh, q{SELECT stock.place_order('after', 'tee')}), $state, $name);
		$dbh->do('ROLLBACK');
	}
	is(answer($dbh, q{place_order('after', 'tee')}), 'ok', 'calls work again once it is gone');
};

audit_is_empty($node);
done_testing;
