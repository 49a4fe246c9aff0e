# Builds and installs stock with PGXS.  Everything beyond "make", "make install"
# and "make installcheck" is in mk/; docs/development.md lists the targets.

PG_CONFIG ?= pg_config

STOCK_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" stock.control)
SQL_SOURCES := sql/assemble.pl sql/Script.pm $(filter-out sql/stock--%,$(wildcard sql/*.sql)) sql/parts $(wildcard sql/parts/*.sql)
INSTALL_SQL := sql/stock--$(STOCK_VERSION).sql
UPDATE_STEPS := $(wildcard sql/updates/*.sql)
UPDATE_SQL := $(UPDATE_STEPS:sql/updates/%.sql=sql/stock--%--$(STOCK_VERSION).sql)
SOURCES := $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))

EXTENSION = stock
MODULE_big = stock
PGFILEDESC = "stock - inventory that cannot oversell"
OBJS = $(SOURCES:.c=.o)
DATA = $(wildcard sql/released/*.sql) examples/load_counts.sql
DATA_built = $(INSTALL_SQL) $(UPDATE_SQL)
PG_CPPFLAGS = -Isrc -DSTOCK_VERSION='"$(STOCK_VERSION)"'
override PG_CFLAGS += -fvisibility=hidden
EXTRA_CLEAN = $(OBJS:.o=.d) src/.built-for-*

# With these options both drivers find their expected output in expected/.
REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --encoding=UTF8 --no-locale --outputdir=. --load-extension=stock \
	--launcher='perl test/specs/launcher.pl'

# The JIT could inline none of these functions, so do not ask for clang.
override with_llvm = no

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
export PG_CONFIG

# These come before PGXS so that they can add to EXTENSION, DATA_built and EXTRA_CLEAN.
include $(sort $(wildcard mk/*.mk))

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
SERVER_HEADER := $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h
ifneq ($(and $(wildcard $(PGXS)),$(wildcard $(SERVER_HEADER))),)
include $(PGXS)
else
# Targets such as "make test" must get far enough to install what is missing.
all install installcheck:
	@echo 'Found no PGXS and server headers through "$(PG_CONFIG)". Run scripts/setup, or set PG_CONFIG.' >&2; exit 1
endif

$(INSTALL_SQL): $(SQL_SOURCES)
	perl sql/assemble.pl >$@

$(UPDATE_SQL): sql/stock--%--$(STOCK_VERSION).sql: $(SQL_SOURCES) $(UPDATE_STEPS)
	perl sql/assemble.pl $* >$@

# An object is stale when a header, stock's version or the server's has changed.
src/%.o: src/%.c stock.control src/.built-for-$(VERSION)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

src/.built-for-$(VERSION):
	@rm -f src/.built-for-* && touch $@

-include $(OBJS:.o=.d)
