CLIENT_TESTS := $(B)/tests/clients
test-programs: $(CLIENT_TESTS)/driver $(CLIENT_TESTS)/api $(CLIENT_TESTS)/parsing
TEST_PACKAGES += openssl time

$(CLIENT_TESTS)/driver: $(B)/obj/tests/clients/drivers/c.o $(B)/lib/libmg.a
$(CLIENT_TESTS)/api: $(call objects,tests/clients/api) $(B)/lib/libmg.a
$(CLIENT_TESTS)/parsing: $(call objects,tests/clients/parsing tools/libmg/reply) \
	$(B)/obj/tools/libmg/outcome.o $(COMMON)

$(CLIENT_TESTS)/driver $(CLIENT_TESTS)/api $(CLIENT_TESTS)/parsing:
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBMG_LIBS)
