all: $(B)/bin/mgctl

$(B)/bin/mgctl: $(call objects,tools/mgctl) $(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBMG_LIBS) -lsqlite3 -ledit -lbsd
