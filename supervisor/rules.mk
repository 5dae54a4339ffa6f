BUILD_PACKAGES += libgnutls28-dev

all: $(B)/bin/mgd

$(B)/bin/mgd: $(call objects,supervisor) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ -lmicrohttpd -lgnutls -levent_core -lsqlite3 -ljansson -lsodium -linih -lbsd -lm
