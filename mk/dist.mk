# Packages.  They are written to dist/.

.PHONY: dist deb
EXTRA_CLEAN += dist

# The PGXN archive holds the last commit, not the working tree.
dist:
	mkdir -p dist
	git archive --prefix=stock-$(STOCK_VERSION)/ --output=dist/stock-$(STOCK_VERSION).zip HEAD

deb:
	@scripts/setup deb
	@scripts/build-deb
