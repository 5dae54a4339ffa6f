# A rigged server is a test build's own objects, linked with rig/ between them and the C library.
RIG := $(B)/tests/rigged
RIG_OBJECTS := $(call objects,tests/torture/rig)
RIG_WRAPS = $$(nm $(RIG_OBJECTS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')
RIG_PROGRAMS := bin/mgd libexec/mudguard/mg-worker bin/poison
TORTURE := /usr/bin/python3 -B tests/torture $(if $(SEED),--seed $(SEED)) $(if $(JOBS),--jobs $(JOBS))

.PHONY: rig torture torture-mutants lint-mutants soak
rig: $(RIG_PROGRAMS:%=$(RIG)/%)
ifneq ($(VARIANT),release)
test-programs: rig
endif

# Only a static library's calls can be wrapped.
$(RIG)/bin/mgd: $(call objects,supervisor) $(RIG_OBJECTS) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $(RIG_WRAPS) -o $@ $^ -l:libsqlite3.a -l:libjansson.a $(MGD_LIBS)

$(RIG)/libexec/mudguard/mg-worker: $(call objects,worker) $(RIG_OBJECTS) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $(RIG_WRAPS) $(WORKER_LINK) -o $@ $^ -l:libsqlite3.a $(WORKER_LIBS)

$(RIG)/bin/poison: $(B)/obj/tests/torture/poison.o $(B)/obj/tools/mgctl/live/memory.o $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ -Wl,--wrap=mg_block_poison -ljansson -lsodium -lbsd

torture:
	@$(MAKE) VARIANT=test rig
	@$(TORTURE) build/test/tests/rigged faults=$(or $(FAULTS),10000) cuts=$(or $(CUTS),1000) \
		losses=$(or $(LOSSES),500) names=1 scenes=1 late=1 inherit=1 descriptors=10 \
		sweep=$(or $(SITES),25) full=5

torture-mutants:
	@$(MAKE) VARIANT=test rig
	@$(TORTURE) . mutants=$(or $(ROUNDS),30)

lint-checks: lint-mutants
lint-mutants:
	@/usr/bin/python3 -B tests/torture/mutants.py

soak:
	@$(MAKE) VARIANT=release build/bin/mgd build/libexec/mudguard/mg-worker
	@$(TORTURE) build soak=$(or $(MINUTES),30)
