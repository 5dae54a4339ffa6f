TEST_PACKAGES += spin

# For each model, one verifier for it as it is, and one for each safeguard taken away.
MODEL_FILES := $(wildcard tests/model/*.pml)
MODELS := $(foreach file,$(MODEL_FILES),$(addprefix $(basename $(notdir $(file)))/, \
	WHOLE $(shell grep -o 'WITHOUT_[A-Z_]\{2,\}' $(file) | sort -u)))
test-programs: $(MODELS:%=build/model/%/pan)

build/model/%/pan: $(MODEL_FILES)
	@mkdir -p $(@D)
	@echo "SPIN $@"
	@cd $(@D) && spin -D$(*F) -a $(abspath tests/model/$(*D).pml) && \
		$(CC) -w $(if $(filter commit/WHOLE,$*),-O1) -DSAFETY -DNOREDUCE -o pan pan.c
