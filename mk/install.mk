# Installs the program, the library and their manual. docs/extending.md describes what goes where.
.PHONY: install uninstall

PREFIX ?= /usr/local
ROOT = $(call quote_for_shell,$(DESTDIR)$(PREFIX))
INSTALLED := $(BUILD)/warpstat $(BUILD)/warpstat.1 $(PREFIX_FILES) $(PREFIX_CASE_FILES) $(PREFIX_KERNEL_FILES)

# The commands and options are the program's own help, as tagged paragraphs that fit any width.
$(BUILD)/warpstat.1: docs/warpstat.1.in $(BUILD)/warpstat
	@$(BUILD)/warpstat --help | sed -E 's/\\/\\e/g; s/-/\\-/g; s/^$$/.PP/; s/^      //' | \
	  sed -E 's/^  (warpstat .*)/.TP\n.B \1/; s/^  ([^ ]+( [^ ]+)?)  +/.TP\n.B \1\n/' | \
	  sed -e 's/@VERSION@/$(VERSION)/' -e '/^@HELP@$$/{r /dev/stdin' -e 'd}' $< > $@

# nvcc and cc must both accept these flags, so there is no -Wl or -pthread among them.
# pkg-config requires a backslash before each space, quote and hash in the prefix.
install_pc_file = printf '%s\n' prefix=$(call quote_for_shell,$(PREFIX)) '' 'Name: $(1)' 'Description: $(2)' \
  'Version: $(VERSION)' 'Cflags: $(strip $(3))' 'Libs: $(strip $(4))' $(if $(5),'Libs.private: $(strip $(5))') | \
  sed '1s/[ "\x27\x23]/\\&/g' | install -Dm644 /dev/stdin $(ROOT)/lib/pkgconfig/$(1).pc
PACKAGE_CFLAGS := -I$${prefix}/include $(subst -isystem ,-I,$(CUDA_INCLUDE))
PACKAGE_LIBS := -L$${prefix}/lib -lwarpstat $(CORE_LIBRARIES) -lpthread

ifneq ($(filter install uninstall,$(MAKECMDGOALS)),)
  $(if $(filter /%,$(firstword $(PREFIX))),,$(error PREFIX must be an absolute path, not '$(PREFIX)'))
endif

install: $(INSTALLED)
	@install -Ds $(BUILD)/warpstat -t $(ROOT)/bin
	@install -Dm644 $(BUILD)/warpstat.1 -t $(ROOT)/share/man/man1
	@for file in $(patsubst $(PREFIX_TREE)/%,%,$(PREFIX_FILES) $(PREFIX_CASE_FILES) $(PREFIX_KERNEL_FILES)); do \
	  install -Dm644 $(PREFIX_TREE)/$$file $(ROOT)/$$file || exit; done
	@$(call install_pc_file,warpstat,Statistical GPU microbenchmarks,$(PACKAGE_CFLAGS),$(PACKAGE_LIBS))
	@$(call install_pc_file,warpstat-cases,warpstat with its built-in cases,$(PACKAGE_CFLAGS) \
	  -I$${prefix}/include/warpstat,$${prefix}/lib/warpstat/cases.o $(CASE_LIBRARIES) $(PACKAGE_LIBS))
ifdef HAVE_CUDA
	@ln -sf $(KERNEL_SONAME) $(ROOT)/lib/libwarpstat-kernels.so
	@$(call install_pc_file,warpstat-kernels,SGEMM and convolution at FP32 accuracy,-I$${prefix}/include,\
	  -L$${prefix}/lib -lwarpstat-kernels,$(KERNEL_LIBRARIES))
endif
	@echo Installed warpstat $(VERSION) in $(ROOT)
	@$(if $(HAVE_CUDA),,echo 'It cannot use a GPU: $(WHY_NO_CUDA).')
	@$(if $(CCBIN_FLAG),echo 'Pass nvcc $(CCBIN_FLAG) when you build against it.')

uninstall:
	@cd $(ROOT) && rm -rf bin/warpstat lib/libwarpstat.a lib/warpstat lib/cmake/warpstat \
	  share/man/man1/warpstat.1 $(PUBLIC_HEADERS:suite/%=include/%) include/warpstat \
	  lib/pkgconfig/warpstat.pc lib/pkgconfig/warpstat-cases.pc \
	  include/warpstat_kernels.h lib/libwarpstat-kernels.* lib/pkgconfig/warpstat-kernels.pc

# The last commit, not the working tree.
.PHONY: dist
dist:
	@test -e .git || { echo 'make dist packs the last commit, so it needs a git clone' >&2; exit 2; }
	@mkdir -p $(BUILD) && git archive --prefix=warpstat-$(VERSION)/ -o $(BUILD)/warpstat-$(VERSION).tar.gz HEAD
	@echo 'Wrote $(BUILD)/warpstat-$(VERSION).tar.gz'
