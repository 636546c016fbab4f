# Compiles the program. Sources are found by wildcard, so a new case needs no edit here.
include mk/toolkit.mk
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: FORCE

HAVE_OPENBLAS := $(if $(filter no,$(OPENBLAS)),,$(shell pkg-config --exists openblas && echo yes))
HAVE_LIBCSV := $(if $(filter no,$(LIBCSV)),,$(shell $(CC) $(CPPFLAGS) -E -include csv.h -x c /dev/null \
                 >/dev/null 2>&1 && echo yes))

CFLAGS ?= -O2 -g
NVCCFLAGS ?= -O3
# CI adds -Werror with WERROR=yes; a user's newer compiler may warn about more.
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
INCLUDES := $(CPPFLAGS) -D_GNU_SOURCE -I. -Isuite $(CUDA_INCLUDE) $(patsubst -I%,-isystem %,\
              $(shell pkg-config --cflags gsl jansson $(if $(HAVE_OPENBLAS),openblas)))
# Descriptors leave out the fields that they do not need, which g++ and clang warn about.
C_WARNINGS := $(WARNINGS) $(if $(findstring clang,$(CC)),-Wno-missing-field-initializers)
# The Python package and libwarpstat-kernels link the same objects into shared libraries.
PIC := -fPIC -fno-semantic-interposition
C_COMMAND = $(CC) -std=c2x -pthread $(PIC) $(INCLUDES) $(C_WARNINGS) $(CFLAGS) $(SANITIZE) -MMD -MP
NVCC_COMMAND = $(NVCC) $(CCBIN_FLAG) -std=c++20 $(INCLUDES) $(if $(WERROR),-Werror all-warnings) \
  $(addprefix -Xcompiler=,$(WARNINGS) -Wno-missing-field-initializers) $(NVCCFLAGS)
CUDA_COMMAND = $(NVCC_COMMAND) $(GENCODE) -MMD -MP

# OpenBLAS goes first: GSL's own CBLAS has the same symbols, and is 18 times slower.
CASE_LIBRARIES := $(if $(HAVE_OPENBLAS),$(shell pkg-config --libs openblas))
CORE_LIBRARIES := $(shell pkg-config --libs gsl jansson) $(if $(HAVE_LIBCSV),-lcsv) -lm \
  $(if $(HAVE_CUDA),$(CUDA_LDFLAGS) -lcudart_static -lstdc++ -ldl -lrt)
LIBRARIES := $(LDLIBS) $(CASE_LIBRARIES) $(CORE_LIBRARIES)
LINK = $(CC) -pthread $(SANITIZE) $(LDFLAGS) -Wl,--as-needed -o $@ $(filter %.o,$^) $(LIBRARIES)

find_sources = $(sort $(shell find $(1) -name '*.c' $(if $(HAVE_CUDA),-o -name '*.cu')))
# A file that needs an optional library has the library's name in its path.
MISSING_LIBRARIES := $(if $(HAVE_OPENBLAS),,openblas) $(if $(HAVE_CUDNN),,cudnn) $(if $(HAVE_CUPTI),no_tracer,cupti) \
  $(if $(HAVE_LIBCSV),no_csv,libcsv)
filter_buildable = $(foreach file,$(1),$(if $(strip $(foreach name,$(MISSING_LIBRARIES),$(findstring $(name),$(file)))),,$(file)))
get_objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))

MAIN := suite/cli/main.c
NO_CUDA := suite/device/no_cuda.c suite/device/no_tracer.c
GPU_SOURCES := $(if $(HAVE_CUDA),$(call filter_buildable,$(call find_sources,suite/device/cuda) \
  suite/device/no_tracer.c),$(NO_CUDA))
CORE_SOURCES := $(filter-out $(MAIN) $(NO_CUDA) suite/device/cuda/% suite/python/%,\
  $(call filter_buildable,$(call find_sources,suite stats plots)))
CASE_SOURCES := $(call filter_buildable,$(sort $(call find_sources,cases reference) $(wildcard cases/*/oracle.cu)))

# Objects are linked directly: an archive would drop those that only register themselves.
CORE := $(call get_objects,$(CORE_SOURCES)) $(BUILD)/obj/build.o
GPU := $(call get_objects,$(GPU_SOURCES))
CASES := $(call get_objects,$(CASE_SOURCES)) $(BUILD)/obj/omitted.o

$(BUILD)/warpstat: $(call get_objects,$(MAIN)) $(CORE) $(GPU) $(CASES) $(BUILD)/link-settings
	@echo "link $@"
	@$(LINK)
	@echo $(ARCHS) > $(BUILD)/architectures

$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings
	@mkdir -p $(@D) && echo "cc   $<"
	@$(C_COMMAND) -c $< -o $@

ifdef HAVE_CUDA
$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/cuda-settings
	@mkdir -p $(@D) && echo "nvcc $<"
	@$(CUDA_COMMAND) $(FILE_FLAGS) $(LANGUAGE_FLAGS) -c $< -o $@
else # only the oracles, which are also C
$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/cuda-settings
	@mkdir -p $(@D) && echo "cc   $<"
	@$(C_COMMAND) -x c -c $< -o $@
endif

$(call get_objects,reference/nbody/sdk.cu): FILE_FLAGS := -ftz=true
KERNEL_OBJECTS := $(call get_objects,$(filter cases/kernels/%,$(CASE_SOURCES)))
$(GPU) $(KERNEL_OBJECTS): FILE_FLAGS := $(addprefix -Xcompiler=,$(PIC))
# These have no device code. Compiled as plain C++, they take a quarter of the time.
HOST_ONLY_SOURCES := $(wildcard cases/kernels/api/*.cu cases/kernels/vendor/*.cu) \
  $(patsubst %,reference/%.cu,conv/cudnn convnet/cudnn cublaslt/implementations cublaslt/matmul cudnn/algorithm \
    cudnn/graph cudnn/library cudnn/search cusparse dot/cublas gemm/cublas gemm/sgemm sparse-gemm/cublas) \
  $(patsubst %,suite/device/cuda/cupti/%.cu,counters library) \
  $(patsubst %,cases/%.cu,adapter/libraries adapter/plan black-scholes/tuned conv/implementations conv/tuned \
    convnet/fully_connected_cublas convnet/implementations gemm/simt gemm/tuned quantized-gemm/tuned \
    sparse-gemm/panels) \
  $(patsubst %,cases/kernels/%.cu,conv/dispatch conv/gemm_col2im conv/nested_gemm gemm/dense_kernels \
    gemm/fallback tuning/device_model tuning/tuner)
$(call get_objects,$(HOST_ONLY_SOURCES)): LANGUAGE_FLAGS := -x c++ -include cuda_runtime.h
$(call get_objects,$(wildcard plots/*.c suite/report/charts/*.c)): $(wildcard plots/*.gp)
$(call get_objects,suite/report/html.c): suite/report/table_controls.js
$(call get_objects,suite/exchange/shape_lists.c): $(wildcard cases/shapes/*.csv)

# Writes $(1) to the target only if that changes it, so that its dependents are remade only then.
define write_if_changed
@mkdir -p $(@D) && printf '%s\n' '$(subst ','\'',$(1))' > $@.new
@cmp -s $@.new $@ && rm $@.new || mv $@.new $@
endef

# The tuner caches its choices by this digest, so a change to any kernel makes it search again.
TUNING_CHOICES := $(call get_objects,cases/kernels/tuning/choices.c)
$(TUNING_CHOICES): $(BUILD)/kernel-digest
$(TUNING_CHOICES): private C_COMMAND += -DWS_KERNEL_DIGEST=\"$$(cat $(BUILD)/kernel-digest)\"
$(BUILD)/kernel-digest: FORCE
	$(call write_if_changed,$(shell { cat $(sort $(shell find cases -type f)); echo $(GENCODE) \
	  $(call format_c_string,$(NVCCFLAGS)); $(if $(HAVE_CUDA),$(NVCC) --version;) } | b2sum -l 64 | cut -c -16))

$(BUILD)/settings: FORCE
	$(if $(CUDA_ERROR),$(error $(CUDA_ERROR). CUDA=no builds for the CPU alone))
	$(call write_if_changed,$(C_COMMAND))

$(BUILD)/cuda-settings: $(BUILD)/settings FORCE
	$(call write_if_changed,$(if $(HAVE_CUDA),$(CUDA_HOST_COMPILER) $(CUDA_COMMAND),$(C_COMMAND)))

$(BUILD)/link-settings: FORCE
	$(call write_if_changed,$(CORE) $(GPU) $(CASES) $(LDFLAGS) $(LIBRARIES))

# Flags that name a path are left out of the provenance, since a path may name the user.
format_c_string = "$(subst ",\",$(subst \,\\,$(strip $(foreach word,$(1),$(if $(findstring /,$(word)),,$(word))))))"
COMMIT := $(if $(wildcard .git),$(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null),$\
            $(shell grep -o '^[0-9a-f]\{12\}' mk/commit))
OMITTED := $(if $(HAVE_CUDA),,"Skipped every GPU implementation: $(WHY_NO_CUDA).",)
CASES_OMITTED := \
  $(if $(HAVE_OPENBLAS),,"Skipped the openblas references: OpenBLAS is missing; `make deps` installs it.",) \
  $(if $(HAVE_CUDA),$(if $(HAVE_CUDNN),,"Skipped the cudnn references: cuDNN 9.1 or later is missing; docs/cudnn.md says how to install it.",))
BUILD_RECORD := const char ws_build_commit[] = "$(COMMIT)", ws_build_flags[] = $(call format_c_string,$(CFLAGS)), \
  ws_build_cuda_flags[] = $(call format_c_string,$(if $(HAVE_CUDA),$(NVCCFLAGS) $(GENCODE))), \
  ws_build_cuda_host_compiler[] = $(call format_c_string,$(CUDA_HOST_COMPILER)); \
  const char *const ws_build_omissions[] = {$(OMITTED) 0};

$(BUILD)/build.c: FORCE
	$(call write_if_changed,$(BUILD_RECORD))

$(BUILD)/omitted.c: FORCE
	$(call write_if_changed,const char *const ws_case_omissions[] = {$(CASES_OMITTED) 0};)

$(BUILD)/obj/build.o $(BUILD)/obj/omitted.o: $(BUILD)/obj/%.o: $(BUILD)/%.c $(BUILD)/settings
	@mkdir -p $(@D) && $(C_COMMAND) -include base/build.h -c $< -o $@

include mk/prefix.mk mk/kernels.mk mk/python.mk mk/install.mk mk/publish.mk mk/test.mk mk/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
