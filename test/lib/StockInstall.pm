package StockInstall;

# For the tests of packages and upgrades: copies of the server that do not have
# stock yet, and source trees to install into them.

use strict;
use warnings;

use Carp qw(croak);
use Cwd  qw(abs_path);
use Exporter       qw(import);
use File::Basename qw(dirname);
use IPC::Run       ();
use PostgreSQL::Test::Utils;

our @EXPORT = qw(
  run_in scratch_dir bare_server commit_checkout make_install version_of
  releases install_release install_this_tree
);

# run_in(DIRECTORY, COMMAND...) returns the command's output, and dies with it on failure.
sub run_in
{
	my ($dir, @command) = @_;
	print "# Running in $dir: @command\n";
	my $ok = IPC::Run::run(\@command, \undef, \my $out, \my $err,
		init => sub { chdir $dir or croak "$dir: $!" });
	croak "\"@command\" failed:\n$out$err" unless $ok;
	chomp $out;
	return $out;
}

# A new directory outside the checkout.
sub scratch_dir
{
	return abs_path(PostgreSQL::Test::Utils::tempdir_short());
}

# Returns the root (for DESTDIR), install_path (for new_node) and pg_config of a new copy.
sub bare_server
{
	my $root = scratch_dir();
	local $ENV{PG_CONFIG} = $ENV{STOCK_ORIGINAL};
	my $bindir = run_in('.', 'scripts/copy-server', $root);
	return { root => $root, install_path => dirname($bindir), pg_config => "$bindir/pg_config" };
}

# Returns a new repository whose one commit is the working tree, so that what is
# not committed yet is tested too, and what git ignores is not.
sub commit_checkout
{
	my $dir = scratch_dir();
	run_in($dir, qw(git init --quiet));
	run_in('.',  'git', "--git-dir=$dir/.git", qw(--work-tree=. add --all));
	run_in($dir, qw(git -c user.name=test -c user.email=test@example.invalid commit -q -m test));
	run_in($dir, qw(git reset --quiet --hard));
	return $dir;
}

sub make_install
{
	my ($source, $server, @variables) = @_;
	return run_in($source, qw(make -s -j2 install), "PG_CONFIG=$server->{pg_config}", @variables);
}

# The released commits, oldest first.
sub releases
{
	return slurp_file('test/upgrade/releases.txt') =~ /^([^#\s]\S*)/mg;
}

# Returns the release's source tree.  Without the optimizer it builds sooner.
sub install_release
{
	my ($commit, $server) = @_;
	my $source = scratch_dir();
	run_in('.', qw(git archive --output), "$source/release.tar", $commit);
	run_in($source, qw(tar -xf release.tar));
	make_install($source, $server, 'PG_CFLAGS=-O0 -g0 -U_FORTIFY_SOURCE');
	return $source;
}

# Copies the build that the other tests use, into a server that has no stock.
sub install_this_tree
{
	my ($server) = @_;
	return run_in('.', qw(cp -rn), "$ENV{STOCK_STAGE}/.", $server->{root});
}

sub version_of
{
	my ($control_file) = @_;
	my ($version) = slurp_file($control_file) =~ /^default_version = '(.*)'/m;
	return $version // croak "$control_file names no version";
}

1;
