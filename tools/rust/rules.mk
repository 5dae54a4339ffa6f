# Debian's toolchain is used even if there is another: it is the oldest that the crate supports,
# and the tests, which run unprivileged, compile the manual's examples with it.
RUST_PACKAGES := rustc cargo
TEST_PACKAGES += $(RUST_PACKAGES)
LINT_PACKAGES += $(RUST_PACKAGES) rust-clippy rustfmt
BENCH_PACKAGES += $(RUST_PACKAGES) librust-rusqlite-dev

RUST_ENV := PATH=/usr/bin:/bin CARGO_HOME=$(abspath build/obj/cargo) MAKEFLAGS=
RUST_LIB := $(B)/rust/libmudguard.rlib
RUST_FLAGS := --edition 2021 -D warnings --extern mudguard=$(RUST_LIB)
RUST_TESTS := tests/clients/rust/api.rs tests/clients/rust/layout.rs
RUST_PROGRAMS := tests/clients/drivers/rust.rs tools/bench/rust/binding.rs

$(RUST_LIB): $(wildcard tools/rust/Cargo.toml tools/rust/build.rs tools/rust/src/*) $(B)/lib/libmg.a
	@echo "CARGO $@"
	@$(RUST_ENV) MG_LIB_DIR=$(abspath $(B)/lib) cargo build -q --offline --release \
		--manifest-path tools/rust/Cargo.toml --target-dir $(B)/obj/rust
	@install -D -m 644 $(B)/obj/rust/release/$(@F) $@

ifeq ($(VARIANT),test)
test-programs: $(addprefix $(B)/rust/,driver api layout)
endif
bench-programs: $(B)/libexec/bench/rust $(B)/libexec/bench/rusqlite

$(B)/rust/driver: tests/clients/drivers/rust.rs $(RUST_LIB)
$(B)/rust/api: tests/clients/rust/api.rs $(RUST_LIB)
$(B)/rust/layout: tests/clients/rust/layout.rs $(RUST_LIB)
$(B)/libexec/bench/rust: tools/bench/rust/binding.rs $(RUST_LIB)
$(addprefix $(B)/rust/,driver api layout) $(B)/libexec/bench/rust:
	@mkdir -p $(@D)
	@echo "RUSTC $@"
	@$(RUST_ENV) rustc $(RUST_FLAGS) -C strip=debuginfo -o $@ $< \
		$(if $(filter $<,$(RUST_TESTS)),--test) $(if $(filter tools/%,$<),-O)

# Built in a copy, since its lock file depends on Debian's crates.
$(B)/libexec/bench/rusqlite: $(wildcard tools/bench/rust/peer/*)
	@mkdir -p $(B)/obj/rusqlite
	@echo "CARGO $@"
	@cp $^ $(B)/obj/rusqlite
	@cd $(B)/obj/rusqlite && $(RUST_ENV) cargo build -q --offline --release \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"'
	@install -D $(B)/obj/rusqlite/target/release/peer $@

.PHONY: lint-rust
lint-checks: lint-rust
CLIPPY := $(RUST_ENV) clippy-driver --edition 2021 -D warnings --emit metadata --out-dir build/lint/rust
lint-rust:
	@$(RUST_ENV) rustfmt --check $(filter %.rs,$(SOURCES))
	@$(CLIPPY) tools/rust/build.rs
	@$(CLIPPY) --crate-type lib --crate-name mudguard tools/rust/src/lib.rs
	@for file in $(RUST_PROGRAMS) $(addsuffix ' --test',$(RUST_TESTS)); do \
		$(CLIPPY) --extern mudguard=build/lint/rust/libmudguard.rmeta $$file || exit; \
	done
