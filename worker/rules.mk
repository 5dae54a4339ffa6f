all: $(B)/libexec/mudguard/mg-worker

# Every query pays for a fork, and a static program's is the cheapest. ASan cannot link one.
WORKER_LINK := $(if $(filter asan,$(VARIANT)),,-static-pie) -Wl,--wrap=dlopen
WORKER_LIBS := -lsqlite3 -lseccomp -ljansson -lsodium -lbsd -lm

$(B)/libexec/mudguard/mg-worker: $(call objects,worker) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $(WORKER_LINK) -o $@ $^ $(WORKER_LIBS)
