#!/usr/bin/env python3
"""The peers' side of latency.c: compile and call times in microseconds, with all caches off."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable

os.environ["CUDA_CACHE_DISABLE"] = "1"
os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp()

import cupy
import torch
import triton
import triton.language as tl

KERNELS, LENGTH, CALLS, BATCHES = 21, 1024, 2000, 7


@triton.jit  # type: ignore[untyped-decorator]
def scale(x: tl.tensor, y: tl.tensor, n: tl.tensor, factor: tl.constexpr) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)


@triton.jit  # type: ignore[untyped-decorator]
def total(x: tl.tensor, y: tl.tensor, n: tl.tensor, factor: tl.constexpr) -> None:
    own = tl.zeros([1024], tl.float32)
    for first in range(tl.program_id(0) * 1024, n, tl.num_programs(0) * 1024):
        i = first + tl.arange(0, 1024)
        own += tl.load(x + i, mask=i < n, other=0) * factor
    tl.atomic_add(y, tl.sum(own))


def nvrtc_scale(factor: int) -> None:
    source = f"""extern "C" __global__ void scale(const float *x, float *y, int n) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = x[i] * {factor};
    }}"""
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(source, "scale.cu", (), ())
    nvrtc.compileProgram(program, [f"-arch=sm_{cupy.cuda.Device().compute_capability}"])
    module = cupy.cuda.function.Module()
    module.load(nvrtc.getCUBIN(program))
    module.get_function("scale")


def report(name: str, call: Callable[[int], object], batches: int, calls: int) -> None:
    times = []
    for batch in range(batches):
        start = time.perf_counter()
        for _ in range(calls):
            call(2 + batch)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    print(f"{name}\t{statistics.median(times) * 1e6:.2f}", flush=True)


def main() -> None:
    x, y = torch.randn(LENGTH, device="cuda"), torch.zeros(LENGTH, device="cuda")
    matrix, indices = torch.randn(64, 64, device="cuda"), torch.randint(64, (32,), device="cuda")
    report("triton_compile_scale", lambda factor: scale[(1,)](x, y, LENGTH, factor), KERNELS, 1)
    report("triton_compile_sum", lambda factor: total[(1,)](x, y, LENGTH, factor), KERNELS, 1)
    report("nvrtc_compile_scale", nvrtc_scale, KERNELS, 1)
    report("triton_launch", lambda _: scale[(1,)](x, y, LENGTH, 2), BATCHES, CALLS)
    report("torch_small_sum", lambda _: matrix.sum(1), BATCHES, CALLS)
    report("torch_small_select", lambda _: matrix.index_select(0, indices), BATCHES, CALLS)


if __name__ == "__main__":
    main()
