test-programs: tests/hrana/node_modules/.package-lock.json

tests/hrana/node_modules/.package-lock.json: tests/hrana/package-lock.json
	npm ci --prefix tests/hrana --loglevel error --no-audit --no-fund --ignore-scripts
	@touch $@
