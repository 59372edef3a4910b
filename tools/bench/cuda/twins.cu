// The kernels of kernels.c, as they would be written in CUDA C.
#include <cuda_bf16.h>
#include <stdint.h>

extern "C" __global__ void stencil(float *__restrict__ out, const float *__restrict__ in, int width,
                                   int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1) {
        int i = y * width + x;
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
    }
}

extern "C" __global__ void transpose(float *__restrict__ out, const float *__restrict__ in,
                                     int width, int height) {
    __shared__ float tile[32 * 33];
    int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
    for (int step = 0; step < 32; step += 8) {
        int y = threadIdx.y + step;
        if (left + x < width && top + y < height)
            tile[y * 33 + x] = in[(top + y) * width + left + x];
    }
    __syncthreads();
    for (int step = 0; step < 32; step += 8) {
        int y = threadIdx.y + step;
        if (top + x < height && left + y < width)
            out[(left + y) * height + top + x] = tile[x * 33 + y];
    }
}

extern "C" __global__ void bias_gelu(__nv_bfloat16 *__restrict__ out,
                                     const __nv_bfloat16 *__restrict__ in,
                                     const __nv_bfloat16 *__restrict__ bias, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x < width) {
        float v = __bfloat162float(in[y * width + x]) + __bfloat162float(bias[x]);
        out[y * width + x] = __float2bfloat16(0.5f * v * (1 + erff(v * 0.70710678f)));
    }
}

extern "C" __global__ void n_body(float4 *__restrict__ out, const float4 *__restrict__ bodies,
                                  int count, int unused) {
    __shared__ float4 tile[256];
    int i = blockIdx.x * 256 + threadIdx.x;
    float4 own = bodies[i], pull = {0, 0, 0, 0};
    for (int first = 0; first < count; first += 256) {
        tile[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
#pragma unroll 16
        for (int j = 0; j < 256; j++) {
            float4 other = tile[j];
            float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            float inverse = rsqrtf(fmaf(x, x, fmaf(y, y, fmaf(z, z, 0.01f))));
            float strength = other.w * inverse * (inverse * inverse);
            pull.x += x * strength;
            pull.y += y * strength;
            pull.z += z * strength;
        }
        __syncthreads();
    }
    out[i] = pull;
}

extern "C" __global__ void int4_matvec(float *__restrict__ out, const uint32_t *__restrict__ weights,
                                       const float *__restrict__ scales,
                                       const float4 *__restrict__ in, int words, int rows) {
    int row = blockIdx.x * 8 + threadIdx.x / 32;
    float sum = 0;
#pragma unroll 4
    for (int word = threadIdx.x % 32; word < words; word += 32) {
        uint32_t packed = weights[row * words + word];
        float4 low = in[2 * word], high = in[2 * word + 1];
        float x[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, part = 0;
        for (int i = 0; i < 8; i++)
            part += (float)((int)(packed >> 4 * i & 15) - 8) * x[i];
        sum += part * scales[(row * words + word) >> 4];
    }
    for (int distance = 1; distance < 32; distance *= 2)
        sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        out[row] = sum;
}
