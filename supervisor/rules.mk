BUILD_PACKAGES += libgnutls28-dev libexpat1-dev libzstd-dev

MGD_LIBS := -lmicrohttpd -lgnutls -levent_core -lsqlite3 -ljansson -lsodium -linih -lexpat -lzstd -lbsd -lm

all: $(B)/bin/mgd

$(B)/bin/mgd: $(call objects,supervisor) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(MGD_LIBS)
