test-programs: $(B)/tests/migrations/in-code

$(B)/tests/migrations/in-code: $(B)/obj/tests/migrations/in_code.o $(B)/lib/libmg.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBMG_LIBS)
