test-programs: $(B)/tests/objects

$(B)/tests/objects: $(B)/obj/tests/objects/objects.o $(call objects,supervisor/store/objects) $(COMMON)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(MGD_LIBS)

# Debian has no MinIO. Unless one is on PATH, it comes from conda-forge.
test-programs: $(or $(shell command -v minio),$(if $(shell command -v micromamba),build/tools/minio))
build/tools/minio:
	@mkdir -p $(@D)
	micromamba create -q -y -p $(abspath $@.env) --override-channels -c conda-forge minio-server
	cp $@.env/bin/minio $@
	rm -r $@.env
