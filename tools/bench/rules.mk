# make bench [ONLY=name,...] [QUICK=1] [OUT=DIR]; docs/performance.md has the method.
BENCH_PACKAGES += libc-ares2 libpq-dev python3 sqlite3 time
LINT_PACKAGES += libpq-dev
BENCH_NATIVE := $(B)/obj/tools/bench/native
PEERS := build/peers

.PHONY: bench bench-programs bench-peers
bench:
	@$(NEED) $(BUILD_PACKAGES) $(BENCH_PACKAGES)
	@$(MAKE) all bench-programs
	@$(MAKE) bench-peers
	@PYTHONPATH=tools /usr/bin/python3 -B -m bench --build $(B) --peers $(PEERS) \
		--out $(or $(OUT),$(B)/bench) $(if $(QUICK),--quick) $(if $(ONLY),--only $(ONLY))

bench-programs: $(addprefix $(B)/libexec/bench/,load pgload pester stop floor point slow)

$(addprefix $(B)/libexec/bench/,load pester stop): $(BENCH_NATIVE)/http.o
$(addprefix $(B)/libexec/bench/,load pgload): $(BENCH_NATIVE)/mix.o
$(B)/libexec/bench/load: BENCH_LIBS := -lm
$(B)/libexec/bench/pgload: BENCH_LIBS := -lpq -lm
$(B)/libexec/bench/stop: BENCH_LIBS := -lpq
$(B)/libexec/bench/point: $(B)/lib/libmg.a
$(B)/libexec/bench/point: BENCH_LIBS = $(LIBMG_LIBS)
$(B)/libexec/bench/floor: $(SQLITE_LIB)
# Linked as the worker is, so that a fork costs the same. It never loads an extension.
$(B)/libexec/bench/floor: BENCH_LIBS = $(WORKER_LINK) -Wl,--defsym=__wrap_dlopen=abort $(SQLITE_LIB) -lm

$(addprefix $(B)/libexec/bench/,load pgload pester stop floor point slow): $(B)/libexec/bench/%: \
		$(BENCH_NATIVE)/%.o $(BENCH_NATIVE)/measure.o
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(BENCH_LIBS)

PEER_postgres := postgresql=18
PEER_datasette := datasette=0.65
PEER_litestream := litestream=0.5

ifneq ($(shell command -v micromamba),)
bench-peers: $(PEERS)/postgres/bin $(PEERS)/datasette/bin $(PEERS)/litestream/bin
else
bench-peers:
	@echo "micromamba is missing, so PostgreSQL, Datasette and Litestream cannot be installed."
endif

# Unpacked and not installed, since the package would start a service.
bench-peers: $(PEERS)/pgbouncer/bin
$(PEERS)/pgbouncer/bin:
	@echo "Unpacking Debian's pgbouncer into $(@D)"
	@mkdir -p $(@D) && cd $(@D) && apt-get -qq download pgbouncer && dpkg -x pgbouncer_*.deb . && \
		ln -s usr/sbin bin || echo "Could not get PgBouncer."

$(PEERS)/%/bin:
	@echo "Installing $(PEER_$*) from conda-forge into $(@D)"
	@micromamba create -q -y -p $(abspath $(@D)) --override-channels -c conda-forge $(PEER_$*) || \
		{ rm -rf $(@D); echo "Could not install $(PEER_$*)."; }
