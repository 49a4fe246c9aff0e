# The SQL-only extension stock_router.  It needs PL/Proxy to run, but not to build.

.PHONY: demo-cluster
ROUTER_SQL := router/stock_router--$(STOCK_VERSION).sql
ROUTER_SOURCES := $(INSTALL_SQL) router/generate.pl $(wildcard router/*/*.sql)
ROUTER_UPDATE_SQL := $(patsubst router/updates/%.sql,router/stock_router--%--$(STOCK_VERSION).sql,$(wildcard router/updates/*.sql))
EXTENSION += router/stock_router
DATA_built += $(ROUTER_SQL) $(ROUTER_UPDATE_SQL)

$(ROUTER_SQL): $(ROUTER_SOURCES)
	perl router/generate.pl $< >$@

$(ROUTER_UPDATE_SQL): router/stock_router--%--$(STOCK_VERSION).sql: $(ROUTER_SOURCES)
	perl router/generate.pl $< $* >$@

demo-cluster:
	@scripts/setup base router
	@router/demo/run
