# shellcheck shell=bash
# Shared by the scripts in this directory.  Source it; it sets $root to the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}

# A make that a script starts is a build of its own, not a part of the caller's.
unset MAKEFLAGS MAKELEVEL MFLAGS

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# PostgreSQL refuses to run as root, so root's servers run as nobody.  The
# postgres account would do too, but that one can reach the machine's real data.
if ((EUID == 0)); then
	unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups
		env USER=nobody LOGNAME=nobody)
else
	unprivileged=(env)
fi

# Runs a command as the user who owns the servers.
as_server_user() {
	"${unprivileged[@]}" "$@"
}

give_to_server_user() {
	((EUID != 0)) || chown -hR "nobody:$(id -g nobody)" "$@"
}

# Prints the name of a new directory that the servers' user can enter.  It is
# under $TMPDIR, unless that is closed to this user or too long for a socket's path.
make_scratch_dir() {
	local parent=${TMPDIR:-/tmp} dir
	if ((${#parent} > 40)) || ! as_server_user test -x "$parent"; then
		parent=/tmp
	fi
	dir=$(mktemp -d "$parent/stock.XXXXXX")
	chmod 755 "$dir"
	echo "$dir"
}

# Stops every server that still runs under a scratch directory, and removes it.
remove_scratch_dir() {
	local pid_file
	while IFS= read -r -d '' pid_file; do
		(cd / && as_server_user pg_ctl stop -s -m immediate -D "${pid_file%/*}") 2>/dev/null || true
	done < <(find "$1" -name postmaster.pid -print0)
	rm -rf "$1"
}

# Runs the given command when the script ends, for whatever reason.  Bash runs a
# signal's trap only after the foreground command has ended, so psql keeps its Ctrl-C.
at_exit() {
	# shellcheck disable=SC2064 # the arguments are meant to be fixed now
	trap "trap '' INT HUP PIPE TERM; $(printf '%q ' "$@")" EXIT
	trap : INT
	trap 'exit 129' HUP
	trap 'exit 141' PIPE
	trap 'exit 143' TERM
}

# Copies the checkout into a new directory, without what the compiler and the tests made.
copy_checkout() {
	mkdir "$1"
	tar -C "$root" -c --exclude={'*.o','*.so','*.gc??','./src/*.d',.mypy_cache,__pycache__} \
		--exclude=./{tmp_check,results,coverage,dist} . | tar -C "$1" -x --no-same-owner
}

# keep_logs COPY: brings the test logs of a copy of the checkout back to the original.
keep_logs() {
	if [[ -d $1/tmp_check/log ]]; then
		mkdir -p "$root/tmp_check"
		cp -r "$1/tmp_check/log" "$root/tmp_check"
	fi
}

# Changes into a copy of the checkout that lasts until the script ends.  A build
# with other flags is made there, so that its objects never mix with the usual ones.
enter_copy() {
	local dir
	dir=$(make_scratch_dir)
	at_exit leave_copy "$dir"
	copy_checkout "$dir/stock"
	chmod -R a+rX "$dir/stock"
	cd "$dir/stock" || exit
}

leave_copy() {
	keep_logs "$1/stock"
	rm -rf "$1"
}

# Prints the directory that keeps downloaded tools between runs.  It is not under
# $HOME because root's servers must be able to read it.
cache_dir() {
	local dir=${STOCK_CACHE:-/var/tmp/stock-cache-$EUID}
	(umask 022 && mkdir -p "$dir")
	[[ -O $dir && ! -L $dir ]] || die "$dir is not yours; set STOCK_CACHE to another directory"
	echo "$dir"
}

# conda_prefix NAME SPEC: prints where the conda-forge package SPEC is, installing it once.
conda_prefix() {
	local prefix
	prefix=$(cache_dir)/$1 || return
	if [[ ! -e $prefix/.complete ]]; then
		command -v micromamba >/dev/null || die "micromamba is needed to install $2 from conda-forge"
		echo "Installing $2 from conda-forge into $prefix" >&2
		rm -rf "$prefix"
		(umask 022 && micromamba create -q -y -p "$prefix" -c conda-forge "$2" >&2) || return
		touch "$prefix/.complete"
	fi
	echo "$prefix"
}
