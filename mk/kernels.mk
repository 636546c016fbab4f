# Builds libwarpstat-kernels, which docs/library.md describes. It needs CUDA.
KERNEL_API_OBJECTS := $(filter $(BUILD)/obj/cases/kernels/api/%,$(KERNEL_OBJECTS))
KERNEL_LIBRARIES := $(CUDA_LDFLAGS) -lcudart_static -lstdc++ -lm -ldl -lrt -lpthread
# Before version 1, each minor release may change the ABI.
KERNEL_SONAME := libwarpstat-kernels.so.$(basename $(VERSION))
PREFIX_KERNEL_FILES := $(if $(HAVE_CUDA),$(addprefix $(PREFIX_TREE)/,include/warpstat_kernels.h \
  lib/libwarpstat-kernels.a lib/$(KERNEL_SONAME)))

# One object with only the code that the API reaches, and only the API's symbols global. Section
# groups are resolved here, since a user's program could not merge ones with local symbols.
# objcopy localizes a GNU unique symbol only once it is weak.
$(BUILD)/kernels.o: $(KERNEL_OBJECTS) $(BUILD)/link-settings
	@echo "link $@" && rm -f $@.a && $(AR) qcsT $@.a $(KERNEL_OBJECTS)
	@$(LD) -r --force-group-allocation -o $@ $(KERNEL_API_OBJECTS) $@.a
	@objcopy --strip-debug $$(nm $@ | sed -n 's/^.* u /--weaken-symbol=/p') $@
	@objcopy --wildcard --keep-global-symbol='wsk_*' $@

$(PREFIX_TREE)/lib/libwarpstat-kernels.a: $(BUILD)/kernels.o
	@mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $<

$(PREFIX_TREE)/lib/$(KERNEL_SONAME): $(BUILD)/kernels.o
	@mkdir -p $(@D) && $(CC) -shared $(LDFLAGS) -o $@ $< $(filter-out -Xlinker -rpath=%,$(KERNEL_LIBRARIES)) \
	  -Wl,-soname,$(@F),--as-needed,--no-undefined,--version-script=cases/kernels/api/exports.map

$(PREFIX_TREE)/include/warpstat_kernels.h: cases/kernels/api/warpstat_kernels.h
	@install -Dm644 $< $@
