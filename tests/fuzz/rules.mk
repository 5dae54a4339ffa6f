# make fuzz [ONLY=request,worker] [FUZZ_SECONDS=30]: runs each target under libFuzzer.
# "make test" links the same targets to replay.c instead, and runs them on inputs/.
FUZZ_SECONDS ?= 30
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(B)/tests/fuzz/%)
FLAGS_fuzz := $(filter-out $(FLAGS_test),$(FLAGS_asan)) -fsanitize=fuzzer-no-link \
	-Wno-bitwise-instead-of-logical

.PHONY: fuzz fuzz-programs
fuzz:
	@$(NEED) $(BUILD_PACKAGES) clang libclang-rt-14-dev
	@$(MAKE) VARIANT=fuzz CC=clang fuzz-programs
	@tests/fuzz/run $(FUZZ_SECONDS) $(or $(shell echo '$(ONLY)' | tr , ' '),$(FUZZ_TARGETS))

fuzz-programs: $(FUZZ_PROGRAMS)
test-programs: $(if $(filter release,$(VARIANT)),,fuzz-programs)

# As an archive, each target links only what it uses. rig/worker.c stands in for the fork server.
FUZZ_ARCHIVE := $(B)/obj/libfuzzed.a
$(FUZZ_ARCHIVE): $(call objects,tests/fuzz/rig tools/libmg/reply tools/libmg/migrate/source) \
		$(filter-out %/supervisor/main.o %/forkserver.o,$(call objects,supervisor)) \
		$(B)/obj/tools/libmg/outcome.o $(B)/obj/tools/mgctl/sql/reader.o
	@rm -f $@
	@$(AR) rcsT $@ $^

$(FUZZ_PROGRAMS): $(B)/tests/fuzz/%: $(B)/obj/tests/fuzz/targets/%.o \
		$(if $(filter fuzz,$(VARIANT)),,$(B)/obj/tests/fuzz/replay.o) $(FUZZ_ARCHIVE) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $(if $(filter fuzz,$(VARIANT)),-fsanitize=fuzzer) -o $@ $^ $(MGD_LIBS)
