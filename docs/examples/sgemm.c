// Computes y = x W^T with libwarpstat-kernels. docs/library.md shows how to build it.
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <warpstat_kernels.h>

enum { M = 2, N = 2, K = 3 };

int main(void) {
    wsk_plan *plan;
    if (wsk_create_sgemm_plan(&plan, NULL, WSK_ROW_MAJOR, false, true, M, N, K, 1, K, K, 0, N)) {
        fprintf(stderr, "%s\n", wsk_get_error_message());
        return 1;
    }
    size_t workspace_bytes = wsk_get_plan_info(plan).workspace_bytes;

    float x[M][K] = {{1, 2, 3}, {4, 5, 6}}, w[N][K] = {{1, 0, 1}, {0, 2, 0}}, y[M][N];
    void *device_x = NULL, *device_w = NULL, *device_y = NULL, *workspace = NULL;
    cudaMalloc(&device_x, sizeof x);
    cudaMalloc(&device_w, sizeof w);
    cudaMalloc(&device_y, sizeof y);
    cudaMalloc(&workspace, workspace_bytes);
    cudaMemcpy(device_x, x, sizeof x, cudaMemcpyHostToDevice);
    cudaMemcpy(device_w, w, sizeof w, cudaMemcpyHostToDevice);

    int exit_status = 1;
    if (wsk_enqueue_plan(plan, device_x, device_w, device_y, workspace, workspace_bytes, NULL)) {
        fprintf(stderr, "%s\n", wsk_get_error_message());
    } else if (cudaMemcpy(y, device_y, sizeof y, cudaMemcpyDeviceToHost) == cudaSuccess) {
        printf("%g %g\n%g %g\n", y[0][0], y[0][1], y[1][0], y[1][1]);
        exit_status = 0;
    }

    wsk_destroy_plan(plan);
    cudaFree(device_x);
    cudaFree(device_w);
    cudaFree(device_y);
    cudaFree(workspace);
    return exit_status;
}
