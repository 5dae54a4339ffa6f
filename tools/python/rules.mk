# make wheel: $(B)/dist/mudguard-*.whl. $(B)/python holds the same files, ready for PYTHONPATH.
PYTHON_PACKAGES := python3-dev python3-wheel
TEST_PACKAGES += $(PYTHON_PACKAGES) python3-pip python3-pandas
LINT_PACKAGES += python3-dev
BENCH_PACKAGES += python3-dev
PYTHON_SOURCES += tools/python/mudguard/lib/native.pyi

PYTHON_INCLUDE = -isystem $(shell /usr/bin/python3 -c 'import sysconfig as s; print(s.get_path("include"))')
PYTHON_STAGE := $(B)/python/mudguard
PYTHON_FILES := $(patsubst tools/python/%,$(B)/python/%, \
		$(shell find tools/python/mudguard -name '*.py' -o -name '*.pyi' -o -name py.typed)) \
	$(addprefix $(PYTHON_STAGE)/,lib/native.abi3.so bin/mgd libexec/mudguard/mg-worker)
WHEEL_TAG := cp311-abi3-linux_$(shell uname -m)
WHEEL := $(B)/dist/mudguard-$(VERSION)-$(WHEEL_TAG).whl
WHEEL_INFO := $(B)/obj/wheel/mudguard-$(VERSION).dist-info

.PHONY: wheel python
python: $(PYTHON_FILES)
wheel:
	@$(NEED) $(BUILD_PACKAGES) $(PYTHON_PACKAGES)
	@$(MAKE) $(WHEEL)

ifeq ($(VARIANT),test)
test-programs: $(WHEEL)
endif
bench-programs: python

$(B)/obj/tools/python/%.o: override CPPFLAGS += $(PYTHON_INCLUDE)
tidy/tools/python/%: TIDY_FLAGS += $(PYTHON_INCLUDE)

# Like libmg.so, it is never unloaded.
$(PYTHON_STAGE)/lib/native.abi3.so: $(call objects,tools/python/native) $(B)/lib/libmg.a $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -s -shared -Wl,--exclude-libs,ALL,-z,nodelete -o $@ $^ $(LIBMG_LIBS)

$(PYTHON_STAGE)/bin/mgd $(PYTHON_STAGE)/libexec/mudguard/mg-worker: $(PYTHON_STAGE)/%: $(B)/%
	@install -D -s $< $@

$(PYTHON_STAGE)/%: tools/python/mudguard/%
	@install -D -m 644 $< $@

$(WHEEL): $(PYTHON_FILES) tools/python/METADATA tools/python/entry_points.txt LICENSE
	@rm -rf $(B)/obj/wheel
	@mkdir -p $(@D) $(WHEEL_INFO)
	@cd $(B)/python && cp --parents $(PYTHON_FILES:$(B)/python/%=%) $(abspath $(B)/obj/wheel)
	@cp LICENSE tools/python/entry_points.txt $(WHEEL_INFO)
	@sed 's/@VERSION@/$(VERSION)/' tools/python/METADATA >$(WHEEL_INFO)/METADATA
	@printf 'Wheel-Version: 1.0\nGenerator: make\nRoot-Is-Purelib: false\nTag: $(WHEEL_TAG)\n' \
		>$(WHEEL_INFO)/WHEEL
	@/usr/bin/python3 -m wheel pack --dest-dir $(@D) $(B)/obj/wheel

# Debian 12's mypy cannot read the types of SQLAlchemy 2.1, so a later one checks the dialect.
DIALECT := tools/python/mudguard/sqlalchemy

build/lint/dialect/bin/mypy:
	micromamba create -q -y -p $(abspath build/lint/dialect) --override-channels -c conda-forge \
		python=3.11 'sqlalchemy>=2,<3' alembic mypy

.PHONY: lint-dialect
lint-checks: lint-dialect
lint-dialect: build/lint/dialect/bin/mypy
	@$< --strict --no-error-summary --config-file= --follow-imports=silent \
		--cache-dir build/lint/dialect/cache $(DIALECT)
