# SQLite is built from source once, for all variants, and linked statically. See docs/install.md.
BUILD_PACKAGES += xz-utils

SQLITE_EXTENSIONS := series regexp uuid sha1 shathree decimal

# The one list of options. It holds all of Debian's, several of which change results.
SQLITE_OPTIONS := $(addprefix -DSQLITE_, \
	$(addprefix ENABLE_,COLUMN_METADATA DBPAGE_VTAB DBSTAT_VTAB FTS3 FTS3_PARENTHESIS \
		FTS3_TOKENIZER FTS4 FTS5 LOAD_EXTENSION MATH_FUNCTIONS PREUPDATE_HOOK RTREE SESSION \
		STMTVTAB UNLOCK_NOTIFY UPDATE_DELETE_LIMIT) \
	ALLOW_ROWID_IN_VIEW LIKE_DOESNT_MATCH_BLOBS MAX_DEFAULT_PAGE_SIZE=32768 MAX_SCHEMA_RETRY=25 \
	MAX_VARIABLE_NUMBER=250000 OMIT_LOOKASIDE SECURE_DELETE SOUNDEX STRICT_SUBTYPE THREADSAFE=1 \
	USE_URI CORE EXTRA_AUTOEXT=mg_sqlite_extensions) \
	$(addprefix -DHAVE_,FDATASYNC GMTIME_R ISNAN LOCALTIME_R MALLOC_H MALLOC_USABLE_SIZE PREAD \
		PWRITE STDINT_H STRCHRNUL USLEEP UTIME)
# Without -fno-semantic-interposition, SQLite could not inline its own public functions.
# Fused multiply-add would round differently on processors that have it.
SQLITE_COMPILE = $(CC) -w -D_GNU_SOURCE $(SQLITE_OPTIONS) $(HARDENING) -fPIC -pthread \
	-I$(SQLITE_DIR) $(CPPFLAGS) $(CFLAGS) -fno-strict-aliasing -ffp-contract=off \
	-fno-semantic-interposition
SQLITE_OBJECTS := $(patsubst %,$(SQLITE_DIR)/%.o,$(SQLITE_EXTENSIONS))

# The archive is kept until "make clean", or until SQLITE_SOURCE names a different one.
$(SQLITE_DIR)/source: $(if $(SQLITE_SOURCE),always)
	@mkdir -p $(@D)
	@tools/sqlite/source $@ '$(SQLITE_SOURCE)'
.PHONY: always

$(SQLITE_HEADER): $(SQLITE_DIR)/source tools/sqlite/generate
	@echo "GEN $@"
	@CC='$(CC)' tools/sqlite/generate $< $(@D) $(SQLITE_EXTENSIONS)

$(SQLITE_OBJECTS): $(SQLITE_HEADER) tools/sqlite/rules.mk
	@echo "CC $@"
	@$(SQLITE_COMPILE) -c -o $@ $(@:.o=.c)

# See protocol/sqlite/extensions.h.
$(SQLITE_DIR)/regexp.o $(SQLITE_DIR)/decimal.o: private SQLITE_OPTIONS += \
	-Dsqlite3_malloc64=mg_sqlite_malloc64 -Dsqlite3_realloc64=mg_sqlite_realloc64

$(SQLITE_DIR)/extensions.o: tools/sqlite/extensions.c protocol/sqlite/extensions.h $(SQLITE_HEADER)
	@echo "CC $@"
	@$(SQLITE_COMPILE) -I. -c -o $@ $<

# If these two marks ever go from SQLite, no worker can be linked.
$(SQLITE_DIR)/counted.c: $(SQLITE_HEADER)
	@sed -E '/^.\*+ (Begin file|End of) vdbe\.c \*/a #include "tools/sqlite/rows.inc"' \
		$(@D)/sqlite3.c >$@

tidy/tools/sqlite/core.c: $(SQLITE_DIR)/counted.c

$(SQLITE_DIR)/core.o: tools/sqlite/core.c tools/sqlite/rows.inc $(SQLITE_DIR)/counted.c \
    protocol/sqlite/indexes.h protocol/sqlite/rows.h tools/sqlite/rules.mk
	@echo "CC $@"
	@$(SQLITE_COMPILE) -I. -c -o $@ $<

$(SQLITE_LIB): $(SQLITE_DIR)/core.o $(SQLITE_OBJECTS) $(SQLITE_DIR)/extensions.o
	@rm -f $@
	@$(AR) rcs $@ $^
