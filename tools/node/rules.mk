# make npm-pack gives build/mudguard-VERSION.tgz; docs/clients/typescript.md is its manual.
NODE_PACKAGES := $(if $(shell command -v npm),,nodejs npm)
TEST_PACKAGES += $(NODE_PACKAGES)
LINT_PACKAGES += $(NODE_PACKAGES)

NODE_MODULES := tools/node/node_modules
NODE_TOOLS := $(NODE_MODULES)/.package-lock.json
NODE_HEADERS := -isystem $(NODE_MODULES)/node-api-headers/include
NODE_OBJECTS := $(call objects,tools/node/addon)
# The package as it is installed, beside what tests and benchmarks import with it.
NODE_STAGE := $(B)/node/node_modules/mudguard
NPM := npm --loglevel error --no-audit --no-fund --no-update-notifier --ignore-scripts

.PHONY: npm-pack node-package lint-node
npm-pack:
	@$(NEED) $(BUILD_PACKAGES) $(NODE_PACKAGES)
	@$(MAKE) $(B)/mudguard-$(VERSION).tgz

# Node cannot load code that was built with ASan.
ifeq ($(VARIANT),test)
test-programs: $(B)/mudguard-$(VERSION).tgz $(B)/tests/clients/spy.node
endif

$(NODE_TOOLS): tools/node/package-lock.json
	$(NPM) ci --prefix tools/node
	@touch $@

NODE_SPY := $(B)/obj/tests/clients/node/spy.o
$(NODE_OBJECTS) $(NODE_SPY): override CPPFLAGS += $(NODE_HEADERS)
$(NODE_OBJECTS) $(NODE_SPY): | $(NODE_TOOLS)

NODE_FILES := $(addprefix $(NODE_STAGE)/,package.json dist/index.js native/lib/mudguard.node \
	native/bin/mgd native/libexec/mudguard/mg-worker)
node-package: $(NODE_FILES)

# It is never unloaded, because its threads outlive the worker thread that loaded it.
$(NODE_STAGE)/native/lib/mudguard.node $(B)/tests/clients/spy.node: \
		$(NODE_OBJECTS) $(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -shared -Wl,-z,nodelete,--exclude-libs,ALL,--strip-debug -o $@ $^ $(LIBMG_LIBS) \
		$(SPIED:%=-Wl,--wrap=napi_%)
$(B)/tests/clients/spy.node: $(NODE_SPY)
$(B)/tests/clients/spy.node: SPIED := wrap create_reference delete_reference

$(NODE_STAGE)/native/%: $(B)/%
	@mkdir -p $(@D)
	@objcopy --strip-debug $< $@

$(NODE_STAGE)/dist/index.js: $(shell find tools/node/src -name '*.ts') tools/node/tsconfig.json \
		$(NODE_TOOLS)
	@echo "TSC $(@D)"
	@rm -rf $(@D)
	@$(NODE_MODULES)/.bin/tsc -p tools/node --outDir $(@D)

$(NODE_STAGE)/package.json: tools/node/package.json tools/node/README.md LICENSE \
		docs/clients/typescript.md | $(NODE_TOOLS)
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@ln -sfr $(NODE_MODULES)/drizzle-orm $(NODE_MODULES)/@types $(@D)/..

$(B)/mudguard-$(VERSION).tgz: $(NODE_FILES)
	@echo "PACK $@"
	@$(NPM) pack --pack-destination $(B) ./$(NODE_STAGE) >/dev/null
	@touch -c $@

NODE_TIDY := $(addprefix tidy/,$(shell find tools/node/addon tests/clients/node -name '*.c'))
$(NODE_TIDY): TIDY_FLAGS += $(NODE_HEADERS)
$(NODE_TIDY): | $(NODE_TOOLS)

lint-checks: lint-node
lint-node: $(NODE_TOOLS)
	@$(NODE_MODULES)/.bin/tsc -p tools/node --noEmit
	@$(NODE_MODULES)/.bin/oxlint -c tools/node/.oxlintrc.json --deny-warnings \
		$(filter %.ts %.js %.mjs,$(SOURCES))

BENCH_PACKAGES += $(NODE_PACKAGES) g++
bench-programs: node-package $(B)/node/bench.mjs
$(B)/node/bench.mjs: tools/bench/clients/node.mjs
	@install -D -m 644 $< $@

# Built here, so that it uses the same SQLite as Mudguard, and downloads nothing but its source.
BETTER_SQLITE := $(PEERS)/better-sqlite3/node_modules/better-sqlite3
bench-peers: $(BETTER_SQLITE)/build/better_sqlite3.node
$(BETTER_SQLITE)/build/better_sqlite3.node: $(SQLITE_LIB)
	@echo "Installing better-sqlite3 into $(PEERS)"
	@$(NPM) install --prefix $(PEERS)/better-sqlite3 better-sqlite3@12.6.2 && mkdir -p $(@D) && \
		$(CXX) -std=c++20 -O3 -DNDEBUG -w -shared -fPIC -o $@ -I $(SQLITE_DIR) \
			-I "$$(dirname "$$(node -p process.execPath)")/../include/node" \
			$(BETTER_SQLITE)/src/better_sqlite3.cpp $(SQLITE_LIB) || \
		echo "Could not build better-sqlite3."
