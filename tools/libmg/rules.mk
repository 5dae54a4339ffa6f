LIBMG_ABI := 0
LIBMG_OBJECTS := $(call objects,tools/libmg)
# What a program needs beside libmg.a. libcurl is loaded at run time; see protocol/system/curl.h.
LIBMG_LIBS := -ljansson -lsodium -lm

all: $(B)/lib/libmg.a $(B)/lib/libmg.so

# One object that holds what libmg uses of protocol/ too, with only the public names left global.
$(B)/lib/libmg.a: $(LIBMG_OBJECTS) $(COMMON)
	@mkdir -p $(@D)
	@echo "AR $@"
	@$(CC) $(CFLAGS) -r -nostdlib $(if $(findstring -flto,$(CFLAGS)),-flinker-output=nolto-rel) \
		-o $(B)/obj/libmg.o $^
	@objcopy --localize-hidden $(B)/obj/libmg.o
	@rm -f $@
	@$(AR) rcs $@ $(B)/obj/libmg.o

# It is never unloaded, because a query's thread may outlive the call that started it.
$(B)/lib/libmg.so.$(LIBMG_ABI): $(LIBMG_OBJECTS) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -shared -Wl,-soname,$(@F),-z,nodelete -o $@ $^ $(LIBMG_LIBS)

$(B)/lib/libmg.so: $(B)/lib/libmg.so.$(LIBMG_ABI)
	@ln -sf $(<F) $@
