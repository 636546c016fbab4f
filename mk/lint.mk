# The direction of includes; then clang-format, clang-tidy, shellcheck, ruff and mypy, on the tests
# too. The formatter versions are pinned, since their output differs between versions.
.PHONY: lint check-includes format

ALL_SOURCES := $(shell find suite stats plots cases reference tests docs -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
# Released examples are test data, and stay as they were.
ALL_SOURCES := $(filter-out tests/data/%,$(ALL_SOURCES))
TIDY_SOURCES := $(call filter_buildable,$(filter %.c $(if $(HAVE_CUDA),%.cu),$(ALL_SOURCES)))
TIDY_SOURCES := $(filter-out $(if $(HAVE_CUDA),,docs/examples/sgemm.c),$(TIDY_SOURCES))
TIDY_STAMPS := $(TIDY_SOURCES:%=$(BUILD)/lint/%.ok)
SCRIPTS := setup.py $(shell find suite tests docs -name '*.py')

lint: check-includes $(TIDY_STAMPS) python-tools
	@clang-format-22 --dry-run --Werror $(ALL_SOURCES)
	@shellcheck .ci/run mk/*.sh tests/*.sh docs/examples/*.sbatch tests/doubles/gcc-12 tests/doubles/nvcc
	@$(VENV)/bin/ruff format --no-cache --quiet --check $(SCRIPTS)
	@$(VENV)/bin/ruff check --no-cache --quiet $(SCRIPTS)
	@$(VENV)/bin/mypy --no-error-summary --cache-dir $(VENV)/cache $(SCRIPTS)
	@echo "lint: $(words $(ALL_SOURCES)) files are formatted, $(words $(TIDY_SOURCES)) pass clang-tidy"

# The tests and the programs in docs/ may include anything.
check-includes:
	@mk/check_includes.sh $(filter-out tests/% docs/%,$(ALL_SOURCES))

format: python-tools
	clang-format-22 -i $(ALL_SOURCES)
	$(VENV)/bin/ruff format --no-cache $(SCRIPTS)

# A header is checked through the files that include it, so a change to any header rechecks them all.
$(TIDY_STAMPS): $(BUILD)/lint/%.ok: % .clang-tidy $(filter %.h %.cuh,$(ALL_SOURCES))
	@mkdir -p $(@D)
	@clang-tidy-22 --quiet $< -- $(INCLUDES) $(LANGUAGE) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

# clang's CUDA wrapper includes a header that CUDA 13 dropped; an empty one satisfies it.
$(BUILD)/lint/texture_fetch_functions.h:
	@mkdir -p $(@D) && touch $@

$(filter %.c.ok,$(TIDY_STAMPS)): LANGUAGE := -std=c23
$(BUILD)/lint/docs/examples/sgemm.c.ok: LANGUAGE := -std=c17 -Icases/kernels/api
$(filter %.cu.ok,$(TIDY_STAMPS)): | $(BUILD)/lint/texture_fetch_functions.h
$(filter %.cu.ok,$(TIDY_STAMPS)): LANGUAGE := -x cuda -std=c++20 --cuda-host-only -nocudalib \
  --cuda-gpu-arch=sm_75 --cuda-path=$(CUDA_ROOT) -Wno-unknown-cuda-version \
  -include mk/nvcc_builtins.h -idirafter $(BUILD)/lint -isystem $(CUDA_ROOT)/include/cccl
