all: $(B)/bin/mgctl

$(B)/bin/mgctl: $(call objects,tools/mgctl) $(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ -lsqlite3 -ledit -lbsd $(LIBMG_LIBS)
