# Targets for working on stock.  None installs anything into the system's PostgreSQL.

.PHONY: psql test-setup test test-versions test-assert sanitize coverage lint format
EXTRA_CLEAN += coverage tmp_check results regression.diffs regression.out .mypy_cache

psql:
	@scripts/setup base
	@scripts/with-cluster psql

test-setup:
	@scripts/setup base test deb
	@scripts/npm-ci clients/node examples/checkout test/drivers

# TESTS names suites (regress, pgtap, isolation, tap) or files; the default is everything.
test: test-setup
	@scripts/run-tests $(TESTS)

# VERSIONS names major or exact versions; the default is all that stock supports.
test-versions:
	@scripts/setup base
	@scripts/test-versions $(VERSIONS)

test-assert: test-setup
	@scripts/test-assert $(TESTS)

sanitize: test-setup
	@scripts/sanitize $(TESTS)

coverage: test-setup
	@scripts/setup coverage
	@scripts/coverage $(TESTS)

# FILES names the files to work on; the default is all of them.
lint:
	@scripts/setup base lint
	@scripts/lint $(FILES)

format:
	@scripts/setup lint
	@scripts/lint --format $(FILES)
