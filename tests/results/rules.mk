TEST_PACKAGES += $(if $(shell command -v node),,nodejs npm)

test-programs: $(B)/tests/reals $(B)/tests/broken-streams \
	tests/results/node_modules/.package-lock.json

$(B)/tests/reals: $(B)/obj/tests/results/reals.o $(COMMON)
$(B)/tests/broken-streams: $(B)/obj/tests/results/broken_streams.o $(COMMON)
$(B)/tests/reals $(B)/tests/broken-streams:
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ -lm

tests/results/node_modules/.package-lock.json: tests/results/package-lock.json
	npm ci --prefix tests/results --loglevel error --no-audit --no-fund --ignore-scripts
	@touch $@
