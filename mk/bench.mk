# The demo and the benchmark.  docs/performance.md explains the variables.

.PHONY: demo bench bench-mongodb bench-docs

# UNITS is how many are on sale; the default is 1000.
demo:
	@scripts/setup base demo
	@scripts/with-install /usr/bin/python3 -m demo

bench:
	@scripts/setup base bench
	@bench/run $(if $(ONLY),--only '$(ONLY)') $(if $(DURATION),--duration '$(DURATION)') \
		$(if $(ROUNDS),--rounds '$(ROUNDS)') $(if $(SCALE),--scale '$(SCALE)') \
		$(if $(PERF),--perf '$(PERF)')

bench-mongodb:
	@bench/peers/mongodb/install

bench-docs:
	@scripts/setup bench
	@/usr/bin/python3 -m bench.publish
