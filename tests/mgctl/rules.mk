TEST_PACKAGES += tmux

test-programs: $(B)/tests/mgctl-counted

$(B)/tests/mgctl-counted: $(B)/obj/tests/mgctl/count_lexing.o $(call objects,tools/mgctl) \
		$(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $$(nm $< | sed -n 's/.* T __wrap_/-Wl,--wrap=/p') -o $@ $^ $(MGCTL_LIBS)
