# VARIANT=test adds the named fault points; VARIANT=asan adds ASan and UBSan as well.
VARIANT ?= release
B := build$(if $(filter release,$(VARIANT)),,/$(VARIANT))
VERSION := 0.1.0

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory

CFLAGS ?= -O2 -g
FLAGS_test := -DMG_FAULT_POINTS
FLAGS_asan := $(FLAGS_test) -O1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -U_FORTIFY_SOURCE
LANGUAGE := -std=c17 -D_GNU_SOURCE -DMG_VERSION='"$(VERSION)"' -I.
# A newer compiler's new warning must not stop a user's build. It does stop the project's checks.
WERROR ?= $(if $(filter release,$(VARIANT)),,-Werror)
test lint: export WERROR := -Werror
demo: export WERROR :=
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
HARDENING := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-D_FORTIFY_SOURCE=2) \
	-fstack-protector-strong -fstack-clash-protection
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) -fPIC -fvisibility=hidden -pthread \
	-isystem $(SQLITE_DIR) $(CPPFLAGS) $(CFLAGS) $(FLAGS_$(VARIANT))
LINK = $(CC) -pthread $(CFLAGS) $(FLAGS_$(VARIANT)) -Wl,-z,relro,-z,now,--as-needed \
	-L$(SQLITE_DIR) $(LDFLAGS)

# tools/sqlite/ builds these.
SQLITE_DIR := build/sqlite
SQLITE_HEADER := $(SQLITE_DIR)/sqlite3.h
SQLITE_LIB := $(SQLITE_DIR)/libsqlite3.a

# $(call objects,DIR...): an object for every C file below those folders.
objects = $(patsubst %.c,$(B)/obj/%.o,$(sort $(shell find $(1) -name '*.c')))

NEED := tools/packaging/need
BUILD_PACKAGES := gcc libc6-dev libjansson-dev libbsd-dev libevent-dev \
	libmicrohttpd-dev libsodium-dev libseccomp-dev libcurl4-gnutls-dev libinih-dev libedit-dev \
	libzstd-dev

# What shm/ and protocol/ offer. As an archive, each program links only what it uses.
COMMON := $(B)/obj/libcommon.a

.PHONY: all clean lint lint-format lint-headers lint-includes lint-tidy lint-shell format
all:

# Every object depends on this record of the flags, which is rewritten only when they differ.
FLAGS_FILE := $(B)/obj/flags
export BUILD_FLAGS := $(strip $(filter-out -Werror,$(COMPILE)) $(LINK))
ifneq ($(file <$(FLAGS_FILE)),$(BUILD_FLAGS))
.PHONY: $(FLAGS_FILE)
endif

$(FLAGS_FILE): $(SQLITE_HEADER)
	@test ! -e $@ || echo "The compiler, its flags or SQLite changed, so all is built again."
	@mkdir -p $(@D)
	@grep -rh '^#include <' shm protocol worker supervisor tools/libmg tools/mgctl | sort -u | \
		$(COMPILE) -E - >/dev/null || { \
		echo "A compiler or a library is missing. On Debian, install them with:"; \
		echo "  sudo apt-get install $(BUILD_PACKAGES)"; exit 1; } >&2
	@printf '%s' "$$BUILD_FLAGS" >$@

$(B)/obj/%.o: %.c $(FLAGS_FILE)
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# Every program that needs SQLite links this too, and so is linked again when SQLite changes.
$(COMMON): $(call objects,shm protocol) $(SQLITE_LIB)
	@rm -f $@
	@$(AR) rcs $@ $(filter %.o,$^)

# Each part adds its programs to "all", and its own checks to "lint-checks" and LINT_PACKAGES.
include $(sort $(wildcard */rules.mk tools/*/rules.mk tests/*/rules.mk))
-include $(shell find $(B)/obj -type f -name '*.d' 2>/dev/null)

SOURCES = $(shell find $(wildcard shm protocol worker supervisor tools tests .ci) \
	\( -name node_modules -o -name target \) -prune -o -type f -print)
C_SOURCES = $(filter %.c,$(SOURCES))
C_HEADERS = $(filter %.h,$(SOURCES))
SHELL_SOURCES = $(filter %.bats %.bash,$(SOURCES)) $(shell grep -lE '^#!/.*\b(ba)?sh$$' $(SOURCES))
LINT_PACKAGES += clang-format clang-tidy shellcheck

lint:
	@$(NEED) $(BUILD_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) lint-checks

.PHONY: lint-checks
lint-checks: lint-format lint-includes lint-headers lint-shell lint-tidy

lint-includes:
	@tools/packaging/check-includes

# No two of mgd's headers define one name.
lint-headers: $(SQLITE_HEADER)
	@printf '#include "%s"\n' $(filter shm/% protocol/% supervisor/%,$(C_HEADERS)) | \
		$(CC) $(LANGUAGE) $(WARNINGS) -isystem $(SQLITE_DIR) -fsyntax-only -x c -

lint-format:
	@clang-format --dry-run -Werror $(C_SOURCES) $(C_HEADERS)

lint-shell:
	@shellcheck -x -P SCRIPTDIR $(sort $(SHELL_SOURCES))

# The analyzer's default budget for a function is three times this, and doubles the time.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=75000
lint-tidy: $(C_SOURCES:%=tidy/%)
tidy/%: % $(SQLITE_HEADER)
	@out=$$(clang-tidy --quiet $< -- $(LANGUAGE) -isystem $(SQLITE_DIR) $(FLAGS_test) \
		$(TIDY_BUDGET) $(TIDY_FLAGS) 2>&1) || { echo "$$out"; exit 1; }

format:
	clang-format -i $(C_SOURCES) $(C_HEADERS)

clean:
	rm -rf build
