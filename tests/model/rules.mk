TEST_PACKAGES += spin

# One verifier for the model as it is, and one for each safeguard taken away.
MODELS := WHOLE $(shell grep -o 'WITHOUT_[A-Z_]\{2,\}' tests/model/commit.pml | sort -u)
test-programs: $(MODELS:%=build/model/%/pan)

build/model/%/pan: tests/model/commit.pml
	@mkdir -p $(@D)
	@echo "SPIN $@"
	@cd $(@D) && spin -D$* -a $(abspath $<) && \
		$(CC) -w $(if $(filter WHOLE,$*),-O1) -DSAFETY -DNOREDUCE -o pan pan.c
