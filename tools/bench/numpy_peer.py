#!/usr/bin/env python3
"""Times Weft's CPU device and NumPy on the memory-bound cases, at a sixteenth of their size.

A case is halved four times. Each time, its first axis of 4 or more is halved, rounding down, and
with it the number of indices if they pick from that axis.

NumPy writes to an output that it is given, checks no indices where it can be told not to, and gets
the fastest of the forms below, none of which calls BLAS. It has no bf16: it moves such data as
16-bit integers, and computes on f32 data, which is widened before the clock starts.

Times are in microseconds: Weft's is the median of `weft bench`, NumPy's the least of a few calls.
`speedup` is NumPy's over Weft's.
"""

import argparse
import math
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cases import Row, read_cases
from compare import HERE, print_aligned, run_for_table

Array = NDArray[Any]
Shape = tuple[int, ...]
Forms = list[Callable[[], object]]

DTYPES = {"u8": "u1", "i32": "i4", "f16": "f2", "bf16": "f4", "f32": "f4", "f64": "f8"}
MOVES = ("select", "select_replace", "gather", "permute", "pad")
UFUNCS: dict[str, np.ufunc] = {"add": np.add, "max": np.maximum, "mul": np.multiply}
WIDE_ROW = 256  # elements that pay for a turn of a Python loop

generator = np.random.default_rng(0)


def keys_of(row: Row) -> dict[str, str]:
    return dict(re.findall(r"(\w+)=([^, ]*)", row.get("params", "")))


def sixteenth(row: Row) -> Row:
    shape, keys = [int(extent) for extent in row["shape"].split("x")], keys_of(row)
    for _ in range(4):
        axis = next((axis for axis, extent in enumerate(shape) if extent >= 4), None)
        if axis is None:
            break
        shape[axis] //= 2
        if "n" in keys and axis == int(keys.get("axis", 0)) % len(shape):
            keys["n"] = str(int(keys["n"]) // 2)
    params = ",".join(f"{key}={value}" for key, value in keys.items())
    return row | {"shape": "x".join(map(str, shape)), "params": params or "-"}


@dataclass
class Case:
    op: str
    dtype: np.dtype[Any]
    shape: Shape
    keys: dict[str, str]

    def integers(self, key: str) -> Shape:
        return tuple(int(number) for number in self.keys[key].split("+"))

    def random(self, shape: Shape) -> Array:
        """A prime number of draws, repeated. Factors are near 1, as subnormals would be slow."""
        draws = generator.normal(size=1_000_003)
        draws = 1 + draws / 64 if self.op == "select_mul" else draws
        draws = draws if self.dtype.kind == "f" else np.abs(draws) * 40
        return np.resize(draws.astype(self.dtype), shape).copy()

    def indexed(self) -> tuple[int, Array, Array, Array]:
        """The axis, x, the indices, and an array of the shape that they choose."""
        axis, count = int(self.keys.get("axis", 0)) % len(self.shape), int(self.keys["n"])
        chosen, limit = (*self.shape[:axis], count, *self.shape[axis + 1 :]), self.shape[axis]
        i = generator.integers(limit, size=count if self.op.startswith("select") else chosen)
        match self.keys.get("dist"):
            case "unique":
                i = generator.permutation(limit)[:count]
            case "zipf":  # the rank is floor(limit^u) - 1, and ranks are shuffled
                ranks = (limit ** generator.random(i.shape)).astype(int) - 1
                i = generator.permutation(limit)[ranks]
            case "sorted":
                i.sort()
            case "equal":
                i[:] = limit // 2
        return axis, self.random(self.shape), i, self.random(chosen)


def select(case: Case) -> Forms:
    axis, x, i, out = case.indexed()
    return [lambda: np.take(x, i, axis, out, mode="clip")]


def flat_places(shape: Shape, axis: int, i: Array) -> Array:
    """Where indices along an axis point in the flattened array, which NumPy is fastest on."""
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    starts = np.arange(outer).reshape(-1, 1, 1) * shape[axis] * inner + np.arange(inner)
    picks = i.reshape(1, -1, 1) if i.ndim == 1 else i.reshape(outer, -1, inner)
    return np.ravel(starts + (picks * inner if inner > 1 else picks))


def gather(case: Case) -> Forms:
    axis, x, i, out = case.indexed()

    def by_rows() -> None:
        for row, picks, result in zip(x, i, out, strict=True):
            row.take(picks, out=result, mode="clip")

    forms: Forms = [lambda: x.take(flat_places(x.shape, axis, i), out=out.ravel(), mode="clip")]
    return [*forms, by_rows] if (axis, x.ndim) == (1, 2) else forms


def select_replace(case: Case) -> Forms:
    axis, x, i, values = case.indexed()
    return [lambda: x.__setitem__((slice(None),) * axis + (i,), values)]


def update(case: Case) -> Forms:
    """ufunc.at is fast only on one axis, so each form comes down to that, or does without."""
    axis, x, i, values = case.indexed()
    ufunc = UFUNCS[case.op.split("_")[1]]

    def by_slices() -> None:
        for place, value in zip(i.tolist(), values, strict=True):
            ufunc(x[place], value, out=x[place])

    def by_rows() -> None:
        for row, picks, value in zip(x, np.broadcast_to(i, values.shape), values, strict=True):
            ufunc.at(row, picks, value)

    def by_runs() -> None:
        starts = np.flatnonzero(np.diff(i, prepend=-1))
        x[i[starts]] = ufunc(x[i[starts]], ufunc.reduceat(values, starts))

    slices = axis == 0 and i.ndim == 1
    suited: list[tuple[bool, Callable[[], object]]] = [
        (True, lambda: ufunc.at(x.ravel(), flat_places(x.shape, axis, i), values.ravel())),
        (x.ndim == 1, lambda: ufunc.at(x, i, values)),
        (x.ndim == 1 and ufunc is np.add, lambda: x + np.bincount(i, values, len(x))),
        (slices and x[0].size >= WIDE_ROW, by_slices),
        (slices and case.keys.get("dist") == "sorted", by_runs),
        ((axis, x.ndim) == (1, 2), by_rows),
    ]
    return [form for suits, form in suited if suits]


def reduce(case: Case) -> Forms:
    x = case.random(case.shape)
    axes = case.integers("axes") if "axes" in case.keys else tuple(range(x.ndim))
    if case.op in ("max", "argmax"):
        return [lambda: getattr(x, case.op)(axes if case.op == "max" else axes[0])]
    wide = np.promote_types(x.dtype, np.float32)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    return [
        lambda: getattr(x, case.op)(axes, dtype=wide),
        lambda: np.einsum(x, list(range(x.ndim)), kept, dtype=wide),
    ]


def permute(case: Case) -> Forms:
    turned = case.random(case.shape).transpose(case.integers("order"))
    out = turned.copy()
    return [lambda: np.copyto(out, turned)]


def pad(case: Case) -> Forms:
    x, widths = case.random(case.shape), [(width, width) for width in case.integers("widths")]
    out = np.pad(x, widths)
    inside = tuple(slice(width, -width or None) for width, _ in widths)

    def fill_and_copy() -> None:
        out.fill(0)
        out[inside] = x

    return [lambda: np.pad(x, widths), fill_and_copy]


def softmax(case: Case) -> Forms:
    x, out = case.random(case.shape), case.random(case.shape)

    def in_place() -> None:
        np.exp(np.subtract(x, x.max(-1, keepdims=True), out=out), out=out)
        np.multiply(out, 1 / out.sum(-1, keepdims=True), out=out)

    return [in_place]


def layer_norm(case: Case) -> Forms:
    x, out = case.random(case.shape), case.random(case.shape)
    weight, bias = case.random(case.shape[-1:]), case.random(case.shape[-1:])

    def in_place() -> None:
        np.subtract(x, x.mean(-1, keepdims=True), out=out)
        variance = np.einsum("...i,...i", out, out)[..., None] / len(weight)
        np.multiply(out, 1 / np.sqrt(variance + 1e-5), out=out)
        np.add(np.multiply(out, weight, out=out), bias, out=out)

    return [in_place]


def cumsum(case: Case) -> Forms:
    x, out = case.random(case.shape), case.random(case.shape)
    return [lambda: np.cumsum(x, -1, out=out)]


OPS: dict[str, Callable[[Case], Forms]] = {
    **{op.__name__: op for op in (select, gather, select_replace, permute, pad)},
    **{op.__name__: op for op in (softmax, layer_norm, cumsum)},
    **dict.fromkeys(("select_add", "select_max", "select_mul", "scatter_add"), update),
    **dict.fromkeys(("sum", "mean", "max", "argmax"), reduce),
}


def least_microseconds(form: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 100 and sum(times) < 0.15):
        start = time.perf_counter()
        form()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def time_numpy(row: Row) -> float:
    dtype = "u2" if row["dtype"] == "bf16" and row["op"] in MOVES else DTYPES[row["dtype"]]
    case = Case(row["op"], np.dtype(dtype), tuple(map(int, row["shape"].split("x"))), keys_of(row))
    return min(map(least_microseconds, OPS[case.op](case)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("filters", nargs="*", metavar="GROUP|CASE")
    parser.add_argument("--cases", type=Path, default=HERE / "cases.tsv")
    parser.add_argument("--weft", type=Path, default=HERE.parents[1] / "build/weft")
    parser.add_argument("--list", action="store_true", help="only print the smaller cases")
    given = parser.parse_intermixed_args()
    wanted = read_cases(given.cases, given.filters)
    rows = [sixteenth(row) for row in wanted if row["op"] in OPS]
    if not rows:
        sys.exit(f"{given.cases}: none of these cases is of a memory-bound op")
    listing = "".join("\t".join(cells) + "\n" for cells in (rows[0], *map(Row.values, rows)))
    if given.list:
        print(listing, end="")
        return

    with tempfile.TemporaryDirectory() as folder:
        cases, results = Path(folder, "cases.tsv"), Path(folder, "weft.tsv")
        cases.write_text(listing)
        bench = [given.weft.absolute(), "bench", cases, "--device", "cpu", "-o", results]
        weft, passed = run_for_table(bench, results)
    if not passed:
        sys.exit("weft bench failed, or found a wrong result")

    table, speedups = [["name", "shape", "check", "weft", "numpy", "speedup"]], []
    for row, ours in zip(rows, weft, strict=True):
        theirs = time_numpy(row)
        speedups.append(theirs / float(ours["weft"]))
        figures = f"{float(ours['weft']):.0f}", f"{theirs:.0f}", f"{speedups[-1]:.2f}"
        table.append([row["name"], row["shape"], ours["check"], *figures])
    print_aligned(table)
    print(
        f"{len(rows)} cases, NumPy {np.__version__}: "
        f"geometric mean {geometric_mean(speedups):.2f}, least {min(speedups):.2f}"
    )


if __name__ == "__main__":
    main()
