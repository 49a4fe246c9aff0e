# The long form of the seeded tests, on private servers.  For example:
#
#   make soak OPERATIONS=50000 CRASHES=5 ROUNDS=20 SEED=7
#
# ROUNDS sizes the tests against the reference model; OPERATIONS, CLIENTS and
# CRASHES the concurrent one.  Without SEED each run gets a new one, and prints it.

.PHONY: soak

soak: export SEED ?= $(shell date +%s)
soak: export ROUNDS ?= 200
soak: export OPERATIONS ?= 1000000
soak: export CLIENTS ?= 8
soak: export CRASHES ?= 100
soak:
	@scripts/setup base test
	@TEST_JOBS=1 scripts/run-tests test/t/302_crowd.pl test/t/301_model.pl
