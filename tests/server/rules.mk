TEST_PACKAGES += python3-jsonschema python3-yaml

test-programs: $(B)/tests/list-routes

$(B)/tests/list-routes: $(B)/obj/tests/server/list_routes.o \
		$(filter-out %/supervisor/main.o,$(call objects,supervisor)) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(MGD_LIBS)
