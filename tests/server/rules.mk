TEST_PACKAGES += python3-jsonschema python3-yaml

test-programs: $(B)/tests/list-routes $(B)/tests/admit

$(B)/tests/list-routes: $(B)/obj/tests/server/list_routes.o
$(B)/tests/admit: $(B)/obj/tests/server/admit.o
$(B)/tests/list-routes $(B)/tests/admit: \
		$(filter-out %/supervisor/main.o,$(call objects,supervisor)) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $(filter %.o,$^) $(COMMON) $(MGD_LIBS)
