TEST_PACKAGES += bats parallel procps util-linux curl jq sqlite3 python3
LINT_PACKAGES += mypy

.PHONY: test test-programs lint-python
test-programs:

# Installing Debian's prometheus would start a server, so only promtool is taken from the package.
test-programs: $(or $(shell command -v promtool),build/tools/promtool)
build/tools/promtool:
	@mkdir -p $(@D)
	cd $(@D) && apt-get -qq download prometheus && dpkg-deb --fsys-tarfile prometheus_*.deb | \
		tar -x --strip-components=3 ./usr/bin/promtool && rm prometheus_*.deb

test:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) VARIANT=release all test-programs
	@$(MAKE) VARIANT=test all test-programs
	@$(MAKE) VARIANT=asan all test-programs
	@tests/run --variant test --variant asan

# Debian 12 has no ruff. Unless one is on PATH, it comes from conda-forge.
RUFF := $(or $(shell command -v ruff),build/lint/ruff/bin/ruff)
PYTHON_SOURCES = $(filter %.py,$(SOURCES))
TYPED_PYTHON = $(filter-out $(DIALECT)/%,$(filter tools/%,$(PYTHON_SOURCES)))

build/lint/ruff/bin/ruff:
	micromamba create -q -y -p $(abspath build/lint/ruff) --override-channels -c conda-forge ruff

lint-checks: lint-python
lint-python: $(RUFF)
	@$(RUFF) check -q $(PYTHON_SOURCES)
	@$(RUFF) format -q --diff $(PYTHON_SOURCES)
	@$(if $(TYPED_PYTHON),/usr/bin/python3 -m mypy --strict --no-error-summary \
		--cache-dir build/lint/mypy $(TYPED_PYTHON))
