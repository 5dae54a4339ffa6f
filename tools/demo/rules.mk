.PHONY: demo
# The test build has the fault points with which the demo kills a worker in mid-commit.
demo:
	@$(NEED) $(BUILD_PACKAGES) jq
	@$(MAKE) VARIANT=test all
	@tools/demo/demo build/test/bin
