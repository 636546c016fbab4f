// Programmatic dependent launch: from sm_90 up, a kernel may start before its predecessor ends.
#ifndef CASES_KERNELS_COMMON_DEPENDENT_LAUNCH_CUH
#define CASES_KERNELS_COMMON_DEPENDENT_LAUNCH_CUH

#include "cases/kernels/common/device.cuh"

WS_DEVICE void ws_griddepcontrol_launch_dependents() {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

WS_DEVICE void ws_griddepcontrol_wait() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

// Launches `kernel`. If `use_dependent_launch`, the kernel must call ws_griddepcontrol_wait before
// it reads its predecessor's results. That wait is empty in code older than sm_90, which therefore
// gets a normal launch, also on a newer GPU.
template <typename... Parameters, typename... Arguments>
static void ws_launch_kernel(void (*kernel)(Parameters...), cudaLaunchConfig_t config,
                             bool use_dependent_launch, Arguments... arguments) {
    cudaLaunchAttribute attribute = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    config.attrs = &attribute;
    cudaFuncAttributes function = {};
    if (use_dependent_launch || config.dynamicSmemBytes)
        cudaFuncGetAttributes(&function, kernel);
    config.numAttrs = use_dependent_launch && function.ptxVersion >= 90;
    // Other threads launch this kernel with other sizes, so its limit is only ever set to one
    // value.
    if (config.dynamicSmemBytes > (size_t)function.maxDynamicSharedSizeBytes)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             (int)ws_get_max_dynamic_shared_bytes(kernel));
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

#endif
