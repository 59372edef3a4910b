#!/usr/bin/env python3
"""Prints a case file of many shapes, for `weft bench`."""

import argparse
import itertools
import math
import random
from collections.abc import Callable, Iterator

Case = tuple[str, str, list[int], str]  # op, dtype, shape, params

LEAST_BYTES, MOST_BYTES = 256 << 20, 400_000_000
WIDTHS = {"u8": 1, "f16": 2, "f32": 4, "f64": 8}
REDUCTIONS, REDUCED_TYPES = ("sum", "argmax"), {"f32": 4, "bf16": 2}
ROW_WIDTHS = (1, 3, 16, 100, 128, 5124)
INDEX_COUNTS = (1000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000)
DISTRIBUTIONS = ("uniform", "zipf", "sorted", "unique", "equal")
MOST_INDEXED_BYTES = 1_000_000_000
HALVES, HEAD_SIZES = ("f16", "bf16"), (40, 64, 64, 80, 96, 128, 128, 160, 192, 256)
FLOATS = ["f16", "bf16", "f32", "f64"]
ALL_WIDTHS = {**WIDTHS, "bf16": 2, "i16": 2, "i32": 4, "i64": 8}
WIDE_BYTES = (20_000, 8_000_000, 200_000_000)
NORMS = ["softmax", "log_softmax", "layer_norm", "rms_norm"]
ON_FLOATS = ["mean", "l2_norm", "logsumexp", "variance", *NORMS]
INDEXED = ["select", "select_add", "select_max", "select_replace", "gather", "scatter_add"]
WIDE_OPS = {
    **dict.fromkeys(INDEXED, "axis={axis},n={n},dist=uniform"),
    **dict.fromkeys(["sum", "prod", "min", "argmax", "any", *ON_FLOATS], "axes={axis}"),
    **dict.fromkeys(["cumsum", "cummax", "concatenate", *NORMS], "axis={axis}"),
    "top_k": "axis={axis},k={k}",
    "permute": "order={order}",
    "flip": "axes={axis}",
    "pad": "widths={widths}",
    "copy": "dtype=f32",
}


def random_shape(draw: random.Random, rank: int, width: int, least: int = LEAST_BYTES) -> list[int]:
    """A quarter of the extents are tiny. The others share the size, and are odd, round or any."""
    most = least * MOST_BYTES // LEAST_BYTES
    while True:
        shape = [draw.randint(2, 7) for _ in range(rank) if draw.random() < 0.25]
        shares = [draw.uniform(1, 3) for _ in range(rank - len(shape))]
        rest = draw.uniform(least, most) / width / math.prod(shape)
        for share in shares:
            extent = max(2, round(math.pow(rest, share / sum(shares))))
            shape.append(draw.choice([extent | 1, extent, -(-extent // 16) * 16]))
        if least <= math.prod(shape) * width <= most:
            draw.shuffle(shape)
            return shape


def odd_shape(draw: random.Random, rank: int, width: int) -> list[int]:
    while True:
        shape = [extent | 1 for extent in random_shape(draw, rank, width)]
        if math.prod(shape) * width <= MOST_BYTES:
            return shape


def joined(numbers: list[int], sign: str) -> str:
    return sign.join(map(str, numbers))


def permutation(draw: random.Random) -> Case:
    """Never the identity. Each of input and output starts off its alignment one time in three."""
    dtype, rank = draw.choice(list(WIDTHS)), draw.randint(2, 6)
    order = list(range(rank))
    while order == sorted(order):
        draw.shuffle(order)
    starts = [draw.choice([0, 0, draw.randint(1, 15)]) for _ in range(2)]
    params = f"order={joined(order, '+')},misalign={starts[0]}+{starts[1]}"
    return "permute", dtype, random_shape(draw, rank, WIDTHS[dtype]), params


def permutations(draw: random.Random, count: int | None) -> Iterator[Case]:
    return (permutation(draw) for _ in range(count or 100))


def powers(_draw: random.Random, _count: int | None) -> Iterator[Case]:
    """Sum and argmax of [2^i, 2^(28-i)] on either axis."""
    for op, dtype, axis, i in itertools.product(REDUCTIONS, REDUCED_TYPES, (0, 1), range(29)):
        yield op, dtype, [1 << i, 1 << (28 - i)], f"axes={axis}"


def odd_shapes(draw: random.Random, count: int | None) -> Iterator[Case]:
    """For each type, shapes with only odd extents: summed over some axes, and argmax along one."""
    for dtype, _ in itertools.product(REDUCED_TYPES, range(count or 50)):
        rank = draw.randint(2, 4)
        shape = odd_shape(draw, rank, REDUCED_TYPES[dtype])
        axes = sorted(draw.sample(range(rank), draw.randint(1, rank - 1)))
        yield "sum", dtype, shape, f"axes={joined(axes, '+')}"
        yield "argmax", dtype, shape, f"axes={draw.randrange(rank)}"


def own_reducer(_draw: random.Random, _count: int | None) -> Iterator[Case]:
    """The example's reducer, each time after the built-in one that is most like it."""
    shapes = [([1 << 28], 0), ([32768, 8192], 1), ([32768, 8192], 0), ([4_000_000, 77], 1)]
    for dtype, (shape, axis) in itertools.product(REDUCED_TYPES, shapes):
        for op in ("max", "peak_to_peak"):
            yield op, dtype, shape, f"axes={axis}"


def indexed_case(draw: random.Random, width: int, distribution: str) -> Case:
    """Each index names `width` elements, or 8 times as many on the middle axis."""
    while True:
        op, dtype = draw.choice(["select", "select_add"]), draw.choice(list(REDUCED_TYPES))
        (count,) = draw.choices(INDEX_COUNTS, weights=(1, 1, 2, 4, 8, 16))  # large ones seldom fit
        extent = 2 * count if distribution == "unique" else count // draw.choice([1, 8, 100])
        shape, axis = draw.choice(
            [([extent, width], 0), ([8, extent, width], 1), ([width, extent], 1)]
        )
        slice_bytes = math.prod(shape) // extent * REDUCED_TYPES[dtype]
        if (extent + count) * slice_bytes + 8 * count < MOST_INDEXED_BYTES:
            return op, dtype, shape, f"axis={axis},n={count},dist={distribution}"


def indexed(draw: random.Random, count: int | None) -> Iterator[Case]:
    """Goes through every pair of a row width and a distribution, and draws the rest."""
    pairs = itertools.cycle(itertools.product(ROW_WIDTHS, DISTRIBUTIONS))
    return (indexed_case(draw, *pair) for pair in itertools.islice(pairs, count or 60))


def any_scale(draw: random.Random, least: int, most: int) -> int:
    return round(least * math.pow(most / least, draw.random()))


def matmuls(draw: random.Random, count: int | None) -> Iterator[Case]:
    """Extents of any value, or in every other case multiples of 8, as models have them."""
    for number in range(count or 10):
        unit = 8 if number % 2 else 1
        shape = [any_scale(draw, 300, 12_000) // unit * unit for _ in range(3)]
        yield "matmul", draw.choice(HALVES), shape, f"transpose_b={draw.randint(0, 1)}"


def attentions(draw: random.Random, count: int | None) -> Iterator[Case]:
    """A causal case has as many queries as keys, since peers differ on any other."""
    for _ in range(count or 10):
        kv_heads, keys, causal = draw.randint(2, 12), any_scale(draw, 300, 9000), draw.randint(0, 1)
        heads = kv_heads * draw.choice([1, 1, 2, 4])
        shape = [draw.randint(1, 9), heads, keys, draw.choice(HEAD_SIZES)]
        queries = keys if causal else draw.choice([keys, any_scale(draw, 10, 5000), 1])
        params = f"causal={causal},queries={queries},kv_heads={kv_heads}"
        yield "attention", draw.choice(HALVES), shape, params


def wide_case(draw: random.Random, op: str, size: int) -> Case:
    dtype = draw.choice(FLOATS if op in ON_FLOATS else list(ALL_WIDTHS))
    rank = draw.randint(2, 4)
    shape = random_shape(draw, rank, ALL_WIDTHS[dtype], size)
    axis = draw.choice([rank - 1, draw.randrange(rank)])
    params = WIDE_OPS[op].format(
        axis=axis,
        n=max(1, round(shape[axis] * draw.uniform(0.3, 1))),
        k=min(shape[axis], draw.choice([1, 5, 50])),
        order=joined(draw.sample(range(rank), rank), "+"),
        widths=joined([draw.randint(0, 1) for _ in shape], "+"),
    )
    return op, dtype, shape, params


def wide(draw: random.Random, count: int | None) -> Iterator[Case]:
    """Each op on inputs that are tiny, fit the cache, and are large; any type, shape and axis."""
    for _, op, size in itertools.product(range(count or 1), WIDE_OPS, WIDE_BYTES):
        yield wide_case(draw, op, size)


SWEEPS: dict[str, Callable[[random.Random, int | None], Iterator[Case]]] = {
    sweep.__name__: sweep
    for sweep in (permutations, powers, odd_shapes, own_reducer, indexed, matmuls, attentions, wide)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--count", type=int, help="how many shapes a random sweep draws")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cases = SWEEPS[options.sweep](random.Random(options.seed), options.count)
    print("group", "name", "op", "dtype", "shape", "params", sep="\t")
    for number, (op, dtype, shape, params) in enumerate(cases):
        print(options.sweep, f"{op}_{number}", op, dtype, joined(shape, "x"), params, sep="\t")


if __name__ == "__main__":
    main()
