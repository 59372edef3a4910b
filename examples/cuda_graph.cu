// A CUDA program that calls Weft on its own memory and stream, inside its own graph.
#include <stdio.h>
#include <weft/weft.h>

enum { ROWS = 4, COLUMNS = 100000 };

__global__ void add_row_number(float *table) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column < COLUMNS)
        table[blockIdx.y * COLUMNS + column] += blockIdx.y;
}

int main() {
    float *table, *sums, result[ROWS] = {};
    cudaStream_t own;
    if (cudaMalloc(&table, sizeof(float[ROWS][COLUMNS])) || cudaMalloc(&sums, sizeof result) ||
        cudaStreamCreate(&own)) {
        puts("there is no CUDA device");
        return 77;
    }
    cudaMemsetAsync(table, 0, sizeof(float[ROWS][COLUMNS]), own);
    wf_stream *stream = wf_stream_wrap(wf_device_get("cuda"), own);
    wf_tensor x = {table, WF_F32, 2, {ROWS, COLUMNS}}, out = {sums, WF_F32, 1, {ROWS}};

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal);
    add_row_number<<<dim3(COLUMNS / 256 + 1, ROWS), 256, 0, own>>>(table);
    if (wf_op_sum(stream, &out, &x, WF_AXES(1)))
        return fprintf(stderr, "%s\n", wf_last_error());
    if (cudaStreamEndCapture(own, &graph) || cudaGraphInstantiate(&runnable, graph))
        return fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));

    for (int turn = 0; turn < 3; turn++)
        cudaGraphLaunch(runnable, own);
    if (wf_tensor_read(stream, &out, result))
        return fprintf(stderr, "%s\n", wf_last_error());
    printf("after three replays, the last row sums to %g\n", result[ROWS - 1]);

    cudaGraphExecDestroy(runnable);
    cudaGraphDestroy(graph);
    wf_stream_free(stream);
    return result[ROWS - 1] != 3 * (ROWS - 1) * COLUMNS;
}
