test-programs: $(if $(shell command -v micromamba),build/orms/bin/python)
test-programs: tests/orms/node_modules/.package-lock.json

# Debian 12 has only SQLAlchemy 1.4, and a pandas that does not work with a later one.
build/orms/bin/python:
	micromamba create -q -y -p $(abspath build/orms) --override-channels -c conda-forge \
		python=3.11 'sqlalchemy>=2,<3' alembic pandas
	@# Thousands of files, which tests/run would copy each time.
	@find build/orms -type d -name tests -prune -exec rm -r {} +

tests/orms/node_modules/.package-lock.json: tests/orms/package-lock.json
	npm ci --prefix tests/orms --loglevel error --no-audit --no-fund --ignore-scripts
	@touch $@
