#!/usr/bin/env python3
"""Times PyTorch, torch.compile, JAX, CuPy and cuDNN on a list of cases. Needs an NVIDIA GPU.

Calls are queued back to back before one wait; a time is the median of 5 batches on random data.
Indices are i64, except for JAX, which gets its default i32. The floor is the fewest bytes (each
touched input read once, each output written once) over the rate of a copy in the same run.
"""

import argparse
import math
import os
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # leave memory for the other peers
os.environ.setdefault("CUPY_ACCELERATORS", "cub")

import cupy
import jax
import jax.numpy as jnp
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from cases import Row, read_cases

Function = Callable[..., Any]
Shape = tuple[int, ...]

H100_OPERATIONS_PER_MICROSECOND = 790e6  # of a large bf16 matrix product
DTYPES = {
    "u8": torch.uint8,
    "i32": torch.int32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}


@dataclass
class Case:
    op: str
    dtype: torch.dtype
    shape: Shape
    keys: dict[str, str]

    def integers(self, key: str) -> Shape:
        return tuple(int(number) for number in self.keys[key].split("+"))

    def random(self, *shape: int) -> Tensor:
        if self.dtype.is_floating_point:
            return torch.randn(shape, device="cuda", dtype=self.dtype)
        return torch.randint(0, 255, shape, device="cuda", dtype=self.dtype)

    def indices(self, shape: Shape, limit: int) -> Tensor:
        distribution = self.keys.get("dist", "uniform")
        if distribution == "unique":
            return torch.randperm(limit, device="cuda")[: shape[0]].contiguous()
        if distribution == "equal":
            return torch.full(shape, limit // 2, device="cuda")
        if distribution == "zipf":  # the rank is floor(limit^u) - 1, and ranks are shuffled
            ranks = (limit ** torch.rand(shape, device="cuda", dtype=torch.float64)).long() - 1
            return torch.randperm(limit, device="cuda")[ranks.clamp(0, limit - 1)]
        picks = torch.randint(0, limit, shape, device="cuda")
        return picks.sort().values if distribution == "sorted" else picks


@dataclass
class Work:
    """A case's inputs, its least cost, and the op as each library spells it."""

    inputs: tuple[Tensor, ...]
    fewest_bytes: float
    eager: Function
    xla: Function | None = None
    in_cupy: Function | None = None
    operations: float = 0
    in_place: bool = False


def add(case: Case) -> Work:
    x, y = case.random(*case.shape), case.random(*case.shape)
    return Work((x, y), 3 * x.nbytes, lambda x, y: x + y, jnp.add, cupy.add)


def indexed_inputs(case: Case) -> tuple[int, Tensor, Tensor, Shape, float, float]:
    """The axis, x, the indices, the shape they choose, and the bytes moved and touched in x."""
    axis, count = int(case.keys.get("axis", 0)), int(case.keys["n"])
    axis %= len(case.shape)
    x, extent = case.random(*case.shape), case.shape[axis]
    chosen = (*case.shape[:axis], count, *case.shape[axis + 1 :])
    by_slice = case.op.startswith("select")
    i = case.indices((count,) if by_slice else chosen, extent)
    touched = x.nbytes * (i.unique().numel() / extent if by_slice else 1)
    return axis, x, i, chosen, i.nbytes + math.prod(chosen) * x.element_size(), touched


def select(case: Case) -> Work:
    axis, x, i, _, moved, touched = indexed_inputs(case)
    return Work(
        (x, i),
        moved + touched,
        lambda x, i: x.index_select(axis, i),
        lambda x, i: jnp.take(x, i, axis),
        lambda x, i: cupy.take(x, i, axis),
    )


def gather(case: Case) -> Work:
    axis, x, i, _, moved, touched = indexed_inputs(case)
    return Work(
        (x, i),
        moved + touched,
        lambda x, i: x.gather(axis, i),
        lambda x, i: jnp.take_along_axis(x, i, axis),
    )


def select_assign(case: Case) -> Work:
    axis, x, i, chosen, moved, touched = indexed_inputs(case)
    spellings: dict[str, tuple[Function, str]] = {
        "select_add": (lambda x, i, v: x.index_add_(axis, i, v), "add"),
        "select_replace": (lambda x, i, v: x.index_copy_(axis, i, v), "set"),
        "select_max": (lambda x, i, v: x.index_reduce_(axis, i, v, "amax"), "max"),
        "select_mul": (lambda x, i, v: x.index_reduce_(axis, i, v, "prod"), "multiply"),
    }
    eager, method = spellings[case.op]

    def xla(x: Any, i: Any, v: Any) -> Any:
        return getattr(x.at[(slice(None),) * axis + (i,)], method)(v)

    return Work(
        (x, i, case.random(*chosen)),
        moved + (1 if method == "set" else 2) * touched,
        eager,
        None if "deterministic" in case.keys else xla,
        in_place=True,
    )


def scatter_add(case: Case) -> Work:
    axis, x, i, chosen, moved, touched = indexed_inputs(case)

    def xla(x: Any, i: Any, v: Any) -> Any:
        grid = jnp.indices(chosen, sparse=True)
        return x.at[(*grid[:axis], i, *grid[axis + 1 :])].add(v)

    return Work(
        (x, i, case.random(*chosen)),
        moved + 2 * touched,
        lambda x, i, v: x.scatter_add_(axis, i, v),
        xla,
        in_place=True,
    )


def reduce(case: Case) -> Work:
    x, op = case.random(*case.shape), case.op
    axes = case.integers("axes") if "axes" in case.keys else tuple(range(x.ndim))
    along = axes[0] if op == "argmax" else axes
    results = x.numel() // math.prod(case.shape[axis] for axis in axes)
    return Work(
        (x,),
        x.nbytes + results * (8 if op == "argmax" else x.element_size()),
        lambda x: getattr(x, "amax" if op == "max" else op)(along),
        lambda x: getattr(x, op)(axis=along),
        lambda x: getattr(x, op)(axis=along),
    )


def permute(case: Case) -> Work:
    x, order = case.random(*case.shape), case.integers("order")
    return Work(
        (x,),
        2 * x.nbytes,
        lambda x: x.permute(order).contiguous(),
        lambda x: x.transpose(order),
        lambda x: cupy.ascontiguousarray(x.transpose(order)),
    )


def pad(case: Case) -> Work:
    """`widths` are the zeros added on both sides of each axis."""
    x, widths = case.random(*case.shape), case.integers("widths")
    grown = math.prod(extent + 2 * width for extent, width in zip(case.shape, widths, strict=True))
    sides = [width for width in reversed(widths) for _ in range(2)]
    return Work(
        (x,),
        x.nbytes + grown * x.element_size(),
        lambda x: functional.pad(x, sides),
        lambda x: jnp.pad(x, [(width, width) for width in widths]),
    )


def softmax(case: Case) -> Work:
    x = case.random(*case.shape)
    return Work((x,), 2 * x.nbytes, lambda x: x.softmax(-1), lambda x: jax.nn.softmax(x, -1))


def cumsum(case: Case) -> Work:
    def along_rows(x: Any) -> Any:
        return x.cumsum(-1)

    x = case.random(*case.shape)
    return Work((x,), 2 * x.nbytes, along_rows, along_rows, along_rows)


def layer_norm(case: Case) -> Work:
    x, row = case.random(*case.shape), case.shape[-1:]
    return Work(
        (x, case.random(*row), case.random(*row)),
        2 * x.nbytes,
        lambda x, weight, bias: functional.layer_norm(x, row, weight, bias),
    )


def matmul(case: Case) -> Work:
    m, n, k = case.shape
    transposed = case.keys.get("transpose_b") == "1"
    a, b = case.random(m, k), case.random(n, k) if transposed else case.random(k, n)

    def product(a: Any, b: Any) -> Any:
        return a @ (b.T if transposed else b)

    fewest = a.nbytes + b.nbytes + m * n * a.element_size()
    return Work((a, b), fewest, product, product, operations=2 * m * n * k)


def attention(case: Case) -> Work:
    batch, heads, length, depth = case.shape
    queries, kv_heads = int(case.keys["queries"]), int(case.keys["kv_heads"])
    causal = case.keys["causal"] == "1"
    q = case.random(batch, heads, queries, depth)
    k, v = (case.random(batch, kv_heads, length, depth) for _ in range(2))
    return Work(
        (q, k, v),
        2 * q.nbytes + 2 * k.nbytes,
        lambda q, k, v: functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=heads != kv_heads
        ),
        operations=4 * batch * heads * queries * length * depth / (1 + causal),
    )


OPS: dict[str, Callable[[Case], Work]] = {
    **{op.__name__: op for op in (add, select, gather, scatter_add, permute, pad)},
    **{op.__name__: op for op in (softmax, cumsum, layer_norm, matmul, attention)},
    **dict.fromkeys(("select_add", "select_replace", "select_max", "select_mul"), select_assign),
    **dict.fromkeys(("sum", "mean", "max", "argmax"), reduce),
}


def microseconds(
    function: Function,
    inputs: Sequence[Any],
    rests: bool = False,
    wait: Function = lambda _: torch.cuda.synchronize(),
) -> float:
    """Work on tensor cores `rests` before each batch, to stay under the GPU's power limit."""

    def batch(count: int) -> float:
        start, out = time.perf_counter(), None
        for _ in range(count):
            out = function(*inputs)
        wait(out)
        return (time.perf_counter() - start) / count

    batch(1)
    once = batch(1)
    count = max(1, min(100, int(0.02 / once)))
    times = []
    for _ in range(5 if once < 0.1 else 1):
        time.sleep(0.08 if rests else 0)
        times.append(batch(count))
    return statistics.median(times) * 1e6


# Each peer returns None for work that it has no fair way to do.


def time_torch(_: Case, work: Work) -> float | None:
    return microseconds(work.eager, work.inputs, work.operations > 0)


def time_torch_compile(_: Case, work: Work) -> float | None:
    if work.operations:
        return None
    torch.compiler.reset()
    return microseconds(torch.compile(work.eager, dynamic=False), work.inputs)


def time_jax(case: Case, work: Work) -> float | None:
    if not work.xla or case.dtype == torch.float64:  # JAX narrows f64 to f32 by default
        return None
    narrowed = (tensor.int() if tensor.dtype == torch.int64 else tensor for tensor in work.inputs)
    arrays = [jnp.array(jnp.from_dlpack(tensor), copy=True) for tensor in narrowed]
    jitted = jax.jit(work.xla, donate_argnums=(0,) if work.in_place else ())

    def call() -> Any:
        out = jitted(*arrays)
        if work.in_place:
            arrays[0] = out
        return out

    return microseconds(call, (), work.operations > 0, lambda out: out.block_until_ready())


def time_cupy(case: Case, work: Work) -> float | None:
    if not work.in_cupy or case.dtype == torch.bfloat16:
        return None
    arrays = [cupy.from_dlpack(tensor) for tensor in work.inputs]
    return microseconds(work.in_cupy, arrays, work.operations > 0)


def time_cudnn(case: Case, work: Work) -> float | None:
    if case.op != "attention":
        return None
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return microseconds(work.eager, work.inputs, work.operations > 0)


PEERS = {
    "torch": time_torch,
    "torch_compile": time_torch_compile,
    "jax": time_jax,
    "cupy": time_cupy,
    "cudnn": time_cudnn,
}


def copy_rate() -> float:
    """Bytes read plus bytes written in a microsecond."""
    source = torch.randn(1 << 28, device="cuda")
    return 2 * int(source.nbytes) / microseconds(torch.empty_like(source).copy_, [source])


def time_case(row: Row, peers: Sequence[str], rate: float) -> list[str]:
    keys = dict(re.findall(r"(\w+)=([^, ]*)", row.get("params", "")))
    case = Case(row["op"], DTYPES[row["dtype"]], tuple(map(int, row["shape"].split("x"))), keys)
    torch.use_deterministic_algorithms(False)
    work = OPS[case.op](case)
    torch.cuda.synchronize()
    torch.use_deterministic_algorithms("deterministic" in keys)
    floor = max(work.fewest_bytes / rate, work.operations / H100_OPERATIONS_PER_MICROSECOND)
    times: list[float | None] = [floor]
    for peer in peers:
        try:
            times.append(PEERS[peer](case, work))
        except Exception as error:  # one peer's gap should not cost the others' times
            print(f"{row['name']}: {peer} failed: {str(error)[:100]!r}", file=sys.stderr)
            times.append(None)
    return [row["name"], *(f"{taken:.1f}" if taken else "-" for taken in times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES.tsv")
    parser.add_argument("output", type=Path, metavar="OUT.tsv")
    parser.add_argument("filters", nargs="*", metavar="GROUP|CASE")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    arguments = parser.parse_intermixed_args()
    peers = arguments.peers.split(",")
    if not PEERS.keys() >= set(peers):
        parser.error(f"the peers are {', '.join(PEERS)}")
    rows = read_cases(arguments.cases, arguments.filters)

    warnings.filterwarnings("ignore")
    rate = copy_rate()
    with arguments.output.open("w") as output:

        def emit(*cells: str) -> None:
            for file in (sys.stdout, output):
                print(*cells, sep="\t", file=file, flush=True)

        emit(
            f"# {torch.cuda.get_device_name()}, copy {rate / 1e6:.2f} TB/s, "
            f"torch {torch.__version__}, jax {jax.__version__}, cupy {cupy.__version__}; "
            "times in microseconds"
        )
        emit("name", "floor", *peers)
        for row in rows:
            emit(*time_case(row, peers, rate))
            torch.cuda.empty_cache()
            cupy.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    main()
