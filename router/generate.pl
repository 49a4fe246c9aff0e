#!/usr/bin/perl

# Usage: router/generate.pl sql/stock--VERSION.sql [RELEASE] >SCRIPT
#
# Makes the router's install script out of stock's, statement by statement, so that
# the two cannot drift apart.  Types, comments and the access functions are copied.
# Every other function keeps its signature and gets a new body:
#
#   stock.f(..., shop)     templates/call.sql, on the shard of the shop
#   stock.f(...), no shop  all_shards/f.sql or templates/bounded.sql, which merge the answers
#                          of stock_router.f(shard, ...), again from templates/call.sql
#   lock_item, take_events templates/refusal.sql
#
# Tables and views are copied as well, for parts/views.sql to replace.  A statement
# or a function that fits none of this stops the build.
#
# With a RELEASE, it makes the script that updates the router from there.  That runs the
# hand-written steps of updates/, and replaces the functions in place.

use strict;
use warnings;

use FindBin qw($RealBin);
use lib "$RealBin/../sql";
use Script;

my %copied = map { $_ => 1 } qw(grant_access revoke_access);

# The argument that bounds a function's work over all shards.
my %bound_of = (expire_orders => 'max_orders', prune => 'max_rows');

my %refused = (
	lock_item   => 'A routed call commits at once, which would end the lock.',
	take_events => 'A routed call commits at once, so a lost reply or a rollback would lose the events.');

# Returns a file of this directory with each {{name}} replaced by its value.
sub fill
{
	my ($path, %values) = @_;
	return read_file("$RealBin/$path") =~
	  s/\{\{(.+?)\}\}/$values{$1} \/\/ die "$path: nothing to put for $1\n"/ger;
}

# Returns the statements of a script, without the comments that stand before them.
sub split_statements
{
	my ($script) = @_;
	my $comment = qr{ --[^\n]* | /\*.*?\*/ }xs;
	my $quoted  = qr{ '[^']*' | "[^"]*" | (\$\w*\$) .*? \g{-1} }xs;
	my @statements;
	$script =~ s/^\\echo.*//m;
	while ($script =~ m{ \G (?: \s | $comment )*+ ( (?: $comment | $quoted | [^;] )++ ; ) }gcx)
	{
		push @statements, "$1\n";
	}
	$script =~ m{ \G (?: \s | $comment )*+ \z }x or die "the last statement has no end\n";
	return @statements;
}

# Reads a list of columns or parameters: "name type [DEFAULT value], ...".
sub parse_fields
{
	my ($list) = @_;
	my @fields;
	for my $field ($list =~ /((?:'[^']*'|\([^()]*\)|[^,])+)/g)
	{
		$field =~ /^\s*(\w+)\s+(.+?)(?:\s+DEFAULT\s+(.+?))?\s*$/s or die "cannot read \"$field\"\n";
		push @fields, { name => $1, type => $2, default => $3 };
	}
	return @fields;
}

# The second argument holds the columns of each composite type.
sub parse_function
{
	my ($statement, $columns_of) = @_;
	$statement =~ m{
		^CREATE \s+ FUNCTION \s+ stock\.(?<name>\w+) \( (?<parameters>.*?) \) \s*
		RETURNS \s+ (?<result>.+?) \s+ LANGUAGE (?<options>.*?) \s AS \s
	}xs or die "cannot read $statement";
	my %function = %+;

	my ($table) = $function{result} =~ /^TABLE\s*\((.*)\)/s;
	my ($type)  = $function{result} =~ /^SETOF\s+(\S+)/;
	$function{columns} = $table ? [ parse_fields($table) ] : $type ? $columns_of->{$type} : [];
	$function{columns} or die "stock.$function{name} returns a set of an unknown type\n";
	$function{arguments} = [ parse_fields($function{parameters}) ];
	$function{volatility} = $function{options} =~ /\b(STABLE|IMMUTABLE)\b/ ? $1 : 'VOLATILE';
	return \%function;
}

# What follows CREATE FUNCTION in a public function, up to its language.
sub signature
{
	my ($function) = @_;
	return "stock.$function->{name}($function->{parameters})\nRETURNS $function->{result}\n"
	  . "$function->{volatility} SECURITY DEFINER SET search_path = pg_catalog, pg_temp";
}

# A condition that is always true, and makes the shard write this result's times in ISO style.
# As a subquery it runs once instead of once a row, but takes longer to plan.
sub in_iso_style
{
	my ($function) = @_;
	return 'true' if !grep { $_->{type} eq 'timestamptz' } @{ $function->{columns} };
	my $condition = "pg_catalog.set_config('DateStyle', 'ISO', true) IS NOT NULL";
	return $function->{result} =~ /\bROWS 1\z/ ? $condition : "(SELECT $condition)";
}

# Writes the function that calls one shard: the one that $route, an expression, picks.
# The function's own arguments begin at parameter number $first.
sub call
{
	my ($function, $signature, $route, $first) = @_;
	my @arguments = @{ $function->{arguments} };
	my @columns   = @{ $function->{columns} };
	my @numbers   = keys @arguments;
	my @values    = map  { '$' . ($first + $_) } @numbers;
	my @batches   = grep { $arguments[$_]{name} =~ /^(?:orders|counts)$/ } @numbers;

	return fill(
		'templates/call.sql',
		name         => $function->{name},
		result       => $function->{result},
		signature    => $signature,
		route        => $route,
		writes       => $function->{writes} ? 'true' : 'false',
		types        => join(', ', 'bigint', map { $_->{type} } @arguments),
		arguments    => join(', ', 'route',  @values),
		by_name      => join(', ', map { "$arguments[$_]{name} => \$" . (2 + $_) } @numbers),
		columns      => join(', ', map { "r.$_->{name}" } @columns) || 'r',
		in_iso_style => in_iso_style($function),
		before       => join('', map { "PERFORM stock_router.have_memory_kept($_);\n    " } @values[@batches]),
		return => @columns ? 'RETURN QUERY SELECT * FROM' : $function->{result} eq 'void' ? 'PERFORM' : 'RETURN');
}

# Writes the public function that combines the answers of all shards.
sub merge
{
	my ($function) = @_;
	my ($name, @arguments) = ($function->{name}, @{ $function->{arguments} });
	if (my ($bound) = grep { $_->{name} eq ($bound_of{$name} // '') } @arguments)
	{
		return fill(
			'templates/bounded.sql',
			name      => $name,
			signature => signature($function),
			arguments => join(', ', 'shard', map { $_->{name} } @arguments),
			bound     => $bound->{name},
			default   => $bound->{default});
	}
	-e "$RealBin/all_shards/$name.sql"
	  or die "stock.$name takes no shop, so it needs router/all_shards/$name.sql\n";
	return fill("all_shards/$name.sql", signature => signature($function));
}

sub on_all_shards
{
	my ($function) = @_;
	my $types      = join ', ', 'integer', map { $_->{type} } @{ $function->{arguments} };
	my $signature  = "stock_router.$function->{name}($types)\nRETURNS $function->{result}";
	return call($function, $signature, '$1', 2), merge($function);
}

sub route
{
	my ($function) = @_;
	my $reason = $refused{ $function->{name} };
	return fill('templates/refusal.sql', name => $function->{name}, signature => signature($function), reason => $reason)
	  if $reason;
	return on_all_shards($function) if !grep { $_->{name} eq 'shop' } @{ $function->{arguments} };

	# A null shop goes to the first shard, for that to raise the error.
	return call($function, signature($function), 'coalesce(stock_router.hash(shop), 0)', 1);
}

my ($install_script, $release) = @ARGV;
my $script = read_file($install_script // die "usage: generate.pl INSTALL_SCRIPT [RELEASE]\n");

my ($read_functions) = $script =~ /'\{([^}]*)\}'\S* AS read_functions/ or die "found no list read_functions\n";
my %only_reads = map { $_ => 1 } $read_functions =~ /\w+/g, qw(audit rate_limit reset_stats);

# A function that the script drops again serves only stock's own installation, and one of type internal its planner.
my %unrouted = map { $_ => 1 } $script =~ /^(?|DROP FUNCTION stock\.(\w+)|CREATE FUNCTION stock\.(\w+)\(internal\))/mg;

# An update leaves out what holds rows or says what they look like: types, tables, and the views of the shards.
sub is_structure
{
	my ($statement) = @_;
	return $statement =~ /^CREATE (?:TYPE|TABLE|VIEW\b.*\bshop)\b/s;
}

my (%columns_of, @prologue, @definitions, @privileges);
for (split_statements($script))
{
	next if /^(?:CREATE|COMMENT ON) FUNCTION stock\.(\w+)/ && $unrouted{$1};
	$columns_of{$1} = [ parse_fields($2) ] if /^CREATE TYPE (\S+) AS \((.*)\)/s;

	if (/^CREATE FUNCTION stock\.(\w+)/ && !$copied{$1})
	{
		my $function = parse_function($_, \%columns_of);
		$function->{writes} = !$only_reads{ $function->{name} };
		push @definitions, route($function);
	}
	elsif (/^(?:SET|DO)\b/)
	{
		push @{ @definitions ? \@privileges : \@prologue }, $_;
	}
	elsif (/^(?:CREATE (?:TYPE|FUNCTION|TABLE|VIEW)|COMMENT ON (?:TYPE|FUNCTION|VIEW))\b/)
	{
		push @definitions, $_;
	}
	elsif (!/^(?:SELECT|DROP FUNCTION|ALTER TABLE|(?:CREATE|COMMENT ON) (?:(?:UNIQUE )?INDEX|SEQUENCE|TABLE))\b/)
	{
		die "cannot tell what the router should do with $_";
	}
}

my @own  = map { fill("parts/$_.sql") } qw(routing shards);
my @body =
  defined $release
  ? (steps_from("$RealBin/updates", $release), widening(@own, @definitions),
	in_place(@own, grep { !is_structure($_) } @definitions))
  : (fill('parts/prepare.sql'), @own, @definitions, fill('parts/views.sql'));
print join "\n", "-- Generated by router/generate.pl.  Do not edit.",
  guard(defined $release ? 'ALTER EXTENSION stock_router UPDATE' : 'CREATE EXTENSION stock_router CASCADE'),
  @prologue, @body, @privileges;
close STDOUT or die "cannot write the script: $!\n";
