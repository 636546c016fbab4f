# The tests: a cmocka program for each test_*.c or .cu in tests/unit, cli and gpu, a pytest script
# for each in tests/python, and the programs that they run.
.PHONY: test test-programs test-architectures

# These need the toolkit or an installation, so the sanitized build leaves them out.
UNSANITIZED := tests/gpu/% $(patsubst %,tests/cli/test_%.c,browser build install kernel_library make source_file)
find_tests = $(wildcard $(foreach kind,unit cli gpu,tests/$(kind)/test_*.$(1)))
TEST_SOURCES := $(filter-out $(if $(SANITIZE),$(UNSANITIZED)),$(call find_tests,c)) \
  $(if $(HAVE_CUDA),$(call filter_buildable,$(call find_tests,cu)))
TEST_SOURCES += $(if $(SANITIZE),,$(wildcard tests/python/test_*.py))
get_test_programs = $(addprefix $(BUILD)/,$(basename $(1)))
C_TESTS := $(call get_test_programs,$(filter %.c,$(TEST_SOURCES)))
CUDA_TESTS := $(call get_test_programs,$(filter %.cu,$(TEST_SOURCES)))
PYTHON_TESTS := $(call get_test_programs,$(filter %.py,$(TEST_SOURCES)))
TESTS := $(C_TESTS) $(CUDA_TESTS) $(PYTHON_TESTS)
SUPPORT := $(call get_objects,$(wildcard tests/support/*.c))
MOCK_NVML := $(BUILD)/tests/doubles/libnvidia-ml.so.1
DOUBLES := $(BUILD)/obj/tests/doubles
PROGRAMS := $(BUILD)/warpstat $(BUILD)/tests/doubles/doubles $(BUILD)/tests/doubles/simulated
PROGRAMS += $(BUILD)/tests/doubles/fronts $(if $(HAVE_CUDA),$(BUILD)/tests/doubles/closures)
PROGRAMS += $(BUILD)/tests/doubles/typed
PROGRAMS += $(BUILD)/publish $(BUILD)/reporter

$(C_TESTS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(SUPPORT) $(CORE) $(call get_objects,$(NO_CUDA)) $(BUILD)/link-settings
	@mkdir -p $(@D) && $(LINK) $(shell pkg-config --libs cmocka)

$(BUILD)/tests/unit/test_conv_oracles: $(call get_objects,$(wildcard cases/conv*/oracle.cu) cases/convnet/convnet.c \
    $(if $(HAVE_CUDA),cases/conv/oracle_kernel.cu))

$(BUILD)/tests/unit/test_transfer_schedule: $(call get_objects,cases/kernels/transfer/schedule.c)

$(BUILD)/tests/unit/test_streaming_copy: $(call get_objects,cases/kernels/transfer/thread_pool.c \
    cases/kernels/common/context.c)

$(BUILD)/tests/unit/test_gemm_problem: $(call get_objects,cases/kernels/gemm/problem.c)

$(BUILD)/tests/unit/test_tuning: $(call get_objects,$(wildcard cases/kernels/tuning/*.c))

$(BUILD)/tests/unit/test_nvml: $(call get_objects,$(addprefix suite/device/cuda/,nvml.c poller.c)) $(MOCK_NVML)

$(addprefix $(BUILD)/tests/doubles/,simulated fronts): $(DOUBLES)/simulated_backend.c.o \
    $(DOUBLES)/simulated_tracer.c.o \
    $(DOUBLES)/simulated_power.c.o $(call get_objects,suite/device/cuda/nvml.c) | $(MOCK_NVML)

$(MOCK_NVML): tests/doubles/mock_nvml.c tests/doubles/mock_nvml.h $(BUILD)/settings
	@mkdir -p $(@D) && $(C_COMMAND) -shared -fPIC -Wl,-soname,$(@F) $< -o $@

# These call the cases' kernels themselves, on data of their own.
$(filter-out %/test_cupti,$(CUDA_TESTS)): $(BUILD)/%: $(BUILD)/obj/%.cu.o $(SUPPORT) $(CORE) $(GPU) $(CASES) $(BUILD)/link-settings
	@mkdir -p $(@D) && $(LINK) $(shell pkg-config --libs cmocka)

$(BUILD)/tests/unit/test_cupti: $(call get_objects,tests/unit/test_cupti.cu \
    $(patsubst %,suite/device/cuda/cupti/%.cu,activity counters library) \
    $(addprefix suite/base/,alloc.c error.c json.c names.c) $(addprefix suite/results/,fields.c metrics.c traces.c))
	@mkdir -p $(@D) && $(LINK) -Wl,--wrap=dlsym $(shell pkg-config --libs cmocka)

$(BUILD)/tests/cli/test_baselines: $(CASES)
$(BUILD)/tests/unit/test_mock_%: private LINK += \
  $(shell sed -n 's/.*__wrap_\(\w*\).*/-Wl,--wrap=\1/p' tests/doubles/mock_gpu.cuh)

$(BUILD)/tests/doubles/doubles: $(GPU) $(CASES) $(DOUBLES)/corrupted.c.o $(DOUBLES)/wrong_gemm.c.o \
    $(if $(HAVE_CUDA),$(DOUBLES)/spin_kernels.cu.o $(DOUBLES)/gpu_faults.cu.o)
$(BUILD)/tests/doubles/simulated: $(DOUBLES)/features.c.o $(DOUBLES)/faults.c.o $(DOUBLES)/loads.c.o \
    $(DOUBLES)/resident.c.o
$(BUILD)/tests/doubles/fronts: $(DOUBLES)/hooks.c.o $(DOUBLES)/benchmarks.c.o
$(BUILD)/tests/doubles/closures: $(GPU) $(DOUBLES)/closures.cu.o
$(BUILD)/tests/doubles/typed: $(GPU) $(DOUBLES)/typed.c.o $(if $(HAVE_CUDA),$(DOUBLES)/typed_kernels.cu.o)
$(filter $(BUILD)/tests/%,$(PROGRAMS)): $(call get_objects,$(MAIN)) $(CORE) $(DOUBLES)/twice.c.o \
    $(BUILD)/link-settings
	@mkdir -p $(@D) && $(LINK)

# The Python package again, on the simulated GPU.
SIMULATED_PACKAGE := $(BUILD)/tests/simulated-python/warpstat
$(SIMULATED_PACKAGE)/libwarpstat.so: $(BRIDGE) $(CORE) $(PYTHON_SOURCES) $(BUILD)/link-settings \
    $(call get_objects,$(wildcard tests/doubles/simulated_*.c) tests/doubles/twice.c suite/device/cuda/nvml.c)
	$(link_python_library)
	@cp $(PYTHON_SOURCES) $(@D)

# The user's interpreter is preferred, since it may have PyTorch, Triton and CuPy.
HAVE_PYTEST := $(shell python3 -c 'import sys; from importlib.util import find_spec; \
  assert sys.version_info >= (3, 11) and find_spec("pytest") and find_spec("numpy")' 2>/dev/null && echo yes)
$(PYTHON_TESTS): $(BUILD)/%: %.py python-package $(SIMULATED_PACKAGE)/libwarpstat.so $(if $(HAVE_PYTEST),,python-tools)
	@mkdir -p $(@D) && printf '%s\n' '#!/bin/sh' 'cd "$(CURDIR)" || exit' \
	  'export PYTHONPATH="$(abspath $(BUILD))/python" PYTHONPYCACHEPREFIX="$(abspath $(@D))/cache"' \
	  'exec $(if $(HAVE_PYTEST),,$(VENV)/bin/)python3 -m pytest -p no:cacheprovider -rfEps $< "$$@"' > $@
	@chmod +x $@

# The examples of release 0.3.0, built as its manual says, against a test installation.
TEST_PREFIX := $(abspath $(BUILD))/tests/installed
EXAMPLES := $(if $(SANITIZE),,$(addprefix $(BUILD)/tests/examples/,root $(if $(HAVE_CUDA),saxpy my_gemm)))
get_package_flags = $$(PKG_CONFIG_PATH=$(TEST_PREFIX)/lib/pkgconfig pkg-config --cflags --libs $(1))

$(TEST_PREFIX)/bin/warpstat: $(INSTALLED) mk/install.mk
	@$(MAKE) --no-print-directory -f mk/build.mk install PREFIX=$(TEST_PREFIX) DESTDIR=

$(BUILD)/tests/examples/%: tests/data/examples-0.3.0/%.c $(TEST_PREFIX)/bin/warpstat
	@mkdir -p $(@D) && $(CC) $(WARNINGS) -O2 $< $(call get_package_flags,warpstat) -o $@

$(BUILD)/tests/examples/%: tests/data/examples-0.3.0/%.cu $(TEST_PREFIX)/bin/warpstat
	@mkdir -p $(@D) && $(NVCC) $(CCBIN_FLAG) $(if $(WERROR),-Werror all-warnings) -O3 $(GENCODE) $< \
	  $(call get_package_flags,warpstat$(if $(findstring gemm,$*),-cases)) -o $@

test-programs: $(TESTS) $(PROGRAMS) $(EXAMPLES)
	@printf '%s\n' $(TESTS) > $(BUILD)/tests/list

# TEST names source files or directories of tests, which run without the sanitized build.
TEST_PATHS := $(call get_command_line_value,TEST)
ifneq ($(TEST_PATHS),)
select_tests = $(or $(filter $(1) $(1:/=)/%,$(TEST_SOURCES)),\
  $(error TEST=$(1) names no test of this build; give a path such as tests/unit/test_summary.c))
SELECTED_TESTS := $(call get_test_programs,$(foreach path,$(TEST_PATHS),$(call select_tests,$(path))))

test: $(SELECTED_TESTS) $(PROGRAMS) $(if $(filter %/test_install %/test_kernel_library,$(SELECTED_TESTS)),$(EXAMPLES))
	@tests/run.sh $(SELECTED_TESTS)
else
# The sanitized build has no CUDA, so it also proves that the project builds without the toolkit.
test: test-programs
	@$(MAKE) --no-print-directory -f mk/build.mk BUILD=$(BUILD)/sanitized CUDA=no test-programs \
	  CFLAGS='-O1 -g' SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all'
	@tests/run.sh $$(cat $(BUILD)/tests/list $(BUILD)/sanitized/tests/list)
endif

# Proves that the portable architectures compile, at a fraction of the cost of building for them:
# device code only, and unoptimised. Every file is compiled for the oldest, whose features and
# limits all others include, and a file whose source tests __CUDA_ARCH__ for each of the others.
OLDEST_ARCH := $(firstword $(PORTABLE_ARCHS))
OTHER_ARCHS := $(filter-out $(OLDEST_ARCH) $(ARCHS) %-virtual,$(PORTABLE_ARCHS))
CUDA_OBJECTS := $(filter-out $(call get_objects,$(HOST_ONLY_SOURCES)),$(filter %.cu.o,$(GPU) $(CASES))) \
  $(CUDA_TESTS:$(BUILD)/%=$(BUILD)/obj/%.cu.o)
CUBIN_COMMAND = $(NVCC_COMMAND) $(if $(call is_nvcc_at_least,13.0),--Ofast-compile=max) -cubin

test-architectures: $(if $(HAVE_CUDA),$(CUDA_OBJECTS:.o=.cubin))
	$(if $(HAVE_CUDA),,$(error cannot compile for any architecture: $(WHY_NO_CUDA)))
	@echo 'The CUDA sources compile for $(filter-out %-virtual,$(PORTABLE_ARCHS))'

# The object's dependency file lists the project's headers, which have relative paths.
$(BUILD)/obj/%.cu.cubin: %.cu $(BUILD)/obj/%.cu.o
	@archs=$(OLDEST_ARCH); \
	if grep -q __CUDA_ARCH $< $$(sed -n 's/^\([^/].*\):$$/\1/p' $(@:.cubin=.d)); then \
	  archs="$$archs $(OTHER_ARCHS)"; \
	fi; \
	echo "nvcc $< for $$archs"; \
	for arch in $$archs; do $(CUBIN_COMMAND) -arch=sm_$$arch $< -o $@ || exit; done
