# Targets for working on stock.  None installs anything into the system's PostgreSQL.

.PHONY: psql test lint format
EXTRA_CLEAN += tmp_check results regression.diffs regression.out .mypy_cache

psql:
	@scripts/setup base
	@scripts/with-cluster psql

# TESTS names suites (regress, pgtap, isolation, tap) or files; the default is everything.
test:
	@scripts/setup base test
	@scripts/run-tests $(TESTS)

# FILES names the files to work on; the default is all of them.
lint:
	@scripts/setup base lint
	@scripts/lint $(FILES)

format:
	@scripts/setup lint
	@scripts/lint --format $(FILES)
