test-programs: $(B)/tests/history

$(B)/tests/history: $(B)/obj/tests/archive/history.o $(COMMON) \
		$(addprefix $(B)/obj/supervisor/store/archive/, \
		files.o image.o locate.o pages.o reach.o rebuild.o record.o)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $(filter %.o,$^) $(COMMON) $(MGD_LIBS)
