# Generates docs/results/ and the figures in the README and the manual from the published runs.
# CONTRIBUTING.md describes it.
.PHONY: publish

$(BUILD)/publish: $(call get_objects,$(wildcard docs/publish/*.c) $(NO_CUDA)) $(CORE) $(BUILD)/link-settings
	@$(LINK)

# Unlike warpstat itself, this has no cases, so publishing compiles no kernel.
$(BUILD)/reporter: $(call get_objects,$(MAIN) $(NO_CUDA)) $(CORE) $(BUILD)/link-settings
	@$(LINK)

# From the command line only: some systems put the machine's name in the environment's NAME.
get_command_line_value = $(if $(filter command,$(origin $(1))),$($(1)))

publish: export RUN := $(call get_command_line_value,RUN)
publish: export NAME := $(call get_command_line_value,NAME)
publish: export LISTS := $(call get_command_line_value,LISTS)
publish: $(BUILD)/publish $(BUILD)/reporter
	@mk/publish.sh $(BUILD) "$$RUN" "$$NAME" "$$LISTS"
