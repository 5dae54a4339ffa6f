all: $(B)/libexec/mudguard/mg-worker

# Every query pays for a fork, and a static program's is the cheapest. ASan cannot link one.
WORKER_LINK := $(if $(filter asan,$(VARIANT)),,-static-pie) -Wl,--wrap=dlopen
# See worker/process/image.h and nursery.h. ASan must see every allocation.
NURSERY_LINK := $(foreach name,malloc calloc realloc free malloc_usable_size, \
	-Wl,--wrap=$(name),--defsym=__wrap_$(name)=nursery_$(name))
WORKER_TUNING := $(if $(filter asan,$(VARIANT)),, \
	-Wl,-z,noseparate-code,-z,max-page-size=0x200000,--gc-sections $(NURSERY_LINK))
WORKER_LIBS := -lsqlite3 -lseccomp -ljansson -lsodium -lbsd -lm

$(B)/libexec/mudguard/mg-worker: $(call objects,worker) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) $(WORKER_LINK) $(WORKER_TUNING) -o $@ $^ $(WORKER_LIBS)
