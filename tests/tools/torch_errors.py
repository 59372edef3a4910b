"""Prints the largest errors of Weft's and PyTorch's matmul and attention against f64, and fails
where Weft's is over twice PyTorch's.

Usage: torch_errors.py PATH/TO/libweft.so
"""

import ctypes
import math
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_double, c_int, c_int64, c_uint64, c_void_p, pointer
from dataclasses import dataclass
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))
from pytorch import Tensor, call, check, describe

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
FLOATS = (torch.float16, torch.bfloat16, torch.float32)
CAUSAL, TOP_LEFT = 1, 2


class Matmul(ctypes.Structure):
    _fields_ = (
        ("build", c_void_p),
        ("numbers", c_double * 4),
        ("inputs", c_void_p),
        ("input_count", c_int),
        ("tf32", ctypes.c_bool),
        ("reserved", c_uint64 * 4),
    )


class Attention(ctypes.Structure):
    _fields_ = (
        ("causal", c_int),
        ("window", c_int64),
        ("scale", c_double),
        ("soft_cap", c_double),
        ("bias", POINTER(Tensor)),
        ("mask", POINTER(Tensor)),
        ("reserved", c_uint64 * 4),
    )


@dataclass
class Case:
    name: str
    op: str
    inputs: list[torch.Tensor]
    how: ctypes.Structure
    exact: torch.Tensor
    peer: torch.Tensor
    options: tuple[torch.Tensor, ...] = ()  # which `how` points into


@dataclass
class Options:
    causal: int = 0
    window: int = 0
    scale: float = 0
    soft_cap: float = 0
    bias: bool = False
    mask: bool = False
    queries: int = 300
    keys: int = 300
    key_heads: int = 4
    value_size: int = 64


OPTIONS = {
    "plain": Options(),
    "causal": Options(causal=CAUSAL),
    "bottom right": Options(causal=CAUSAL, queries=200),
    "top left": Options(causal=TOP_LEFT, queries=200),
    "window": Options(causal=CAUSAL, window=70),
    "scale": Options(scale=0.3),
    "soft cap": Options(soft_cap=4),
    "bias": Options(bias=True),
    "mask": Options(mask=True),
    "grouped heads": Options(key_heads=2),
    "value size": Options(value_size=128),
    "one query": Options(queries=1, keys=3000, key_heads=1),
}


def drawn(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return (torch.randn(shape) * (1 if dtype.is_floating_point else 30)).to(dtype).to(DEVICE)


def matmul_case(dtype: torch.dtype, rows: int, tf32: bool = False) -> Case:
    a, b = drawn(dtype, rows, 1024), drawn(dtype, 520, 1024).T
    torch.backends.cuda.matmul.allow_tf32 = tf32
    if (
        dtype == torch.float64
    ):  # there is no wider type, so its sums must be exact, like those of i8
        a, b = (a * 1024).round(), (b * 1024).round()
    exact = a.double() @ b.double()
    peer = exact.int() if dtype == torch.int8 else a @ b
    torch.backends.cuda.matmul.allow_tf32 = False
    name = f"matmul, {rows} rows" + ", tf32" * tf32
    return Case(name, "matmul", [a, b], Matmul(tf32=tf32), exact, peer)


def seen_keys(o: Options) -> torch.Tensor:
    own = torch.arange(o.queries)[:, None] + (0 if o.causal == TOP_LEFT else o.keys - o.queries)
    ahead = torch.arange(o.keys) - own
    return ((ahead <= (0 if o.causal else o.keys)) & (ahead.abs() < (o.window or 1 << 30))).to(
        DEVICE
    )


def unfused(o: Options, inputs: list[torch.Tensor], added: torch.Tensor) -> torch.Tensor:
    q, k, v = inputs
    scores = q @ k.mT * (o.scale or 1 / math.sqrt(q.shape[-1]))
    if o.soft_cap:
        scores = o.soft_cap * torch.tanh(scores / o.soft_cap)
    return torch.softmax(scores + added, -1) @ v


def attention_case(dtype: torch.dtype, name: str) -> Case:
    o = OPTIONS[name]
    q = drawn(dtype, 2, 4, o.queries, 64)
    k, v = (drawn(dtype, 2, o.key_heads, o.keys, size) for size in (64, o.value_size))
    bias = drawn(dtype, o.queries, o.keys) * o.bias
    mask = drawn(torch.float32, o.queries, o.keys) > (-0.5 if o.mask else -math.inf)
    added = bias.masked_fill(~(mask & seen_keys(o)), -math.inf)
    repeated = [x.repeat_interleave(4 // x.shape[1], 1) for x in (q, k, v)]
    exact = unfused(o, [x.double() for x in repeated], added.double())
    if o.soft_cap:  # which PyTorch's fused attention lacks
        peer = unfused(o, repeated, added)
    else:
        given = added if added.any() else None
        attend = torch.nn.functional.scaled_dot_product_attention
        peer = attend(*repeated, attn_mask=given, scale=o.scale or None)
    how = Attention(o.causal, o.window, o.scale, o.soft_cap)
    how.bias = pointer(describe(bias)) if o.bias else None
    how.mask = pointer(describe(mask)) if o.mask else None
    return Case(f"attention, {name}", "attention", [q, k, v], how, exact, peer, (bias, mask))


def all_cases() -> Iterator[Case]:
    for rows in (300, 8):
        for dtype in (*FLOATS, torch.float64, torch.int8):
            yield matmul_case(dtype, rows)
    yield matmul_case(torch.float32, 300, tf32=True)
    for dtype in FLOATS:
        for name in OPTIONS:
            yield attention_case(dtype, name)


def run(case: Case, out: torch.Tensor) -> None:
    tensors = [describe(x) for x in (out, *case.inputs)]
    stream = c_void_p(call("stream_new", c_void_p, c_void_p(tensors[0].device)))
    check(call(f"op_{case.op}", c_int, stream, *map(byref, tensors), byref(case.how)))
    check(call("wait", c_int, stream))
    call("stream_free", None, stream)


def main() -> int:
    torch.manual_seed(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # which compiles for each case
    cases = list(all_cases())
    outputs = [torch.zeros_like(case.peer) for case in cases]
    if ON_GPU:
        torch.cuda.synchronize()
    with ThreadPoolExecutor(8) as pool:  # most of the time goes to compiling
        list(pool.map(run, cases, outputs))
    failures = 0
    print(f"{'on ' + DEVICE:28}{'type':10}{'Weft':>10}{'PyTorch':>10}")
    for case, out in zip(cases, outputs, strict=True):
        ours, theirs = ((x.double() - case.exact).abs().max().item() for x in (out, case.peer))
        fails = not ours <= 2 * theirs
        failures += fails
        dtype = str(case.inputs[0].dtype).removeprefix("torch.")
        print(f"{case.name:28}{dtype:10}{ours:10.2e}{theirs:10.2e}{'  over twice' * fails}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
