# The SQL-only extension stock_router.  It needs PL/Proxy to run, but not to build.

.PHONY: demo-cluster
ROUTER_SQL := router/stock_router--$(STOCK_VERSION).sql
EXTENSION += router/stock_router
DATA_built += $(ROUTER_SQL)

$(ROUTER_SQL): $(INSTALL_SQL) router/generate.pl $(wildcard router/*/*.sql)
	perl router/generate.pl $< >$@

demo-cluster:
	@scripts/setup base router
	@router/demo/run
