test-programs: tests/mcp/node_modules/.package-lock.json

tests/mcp/node_modules/.package-lock.json: tests/mcp/package-lock.json
	npm ci --prefix tests/mcp --loglevel error --no-audit --no-fund --ignore-scripts
	@touch $@
