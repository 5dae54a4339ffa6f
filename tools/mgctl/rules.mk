BUILD_PACKAGES += libcsv-dev

MGCTL_LIBS = -lsqlite3 -ledit -lcsv -lbsd $(LIBMG_LIBS)

all: $(B)/bin/mgctl

$(B)/bin/mgctl: $(call objects,tools/mgctl) $(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(MGCTL_LIBS)
