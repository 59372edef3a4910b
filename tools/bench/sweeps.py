#!/usr/bin/env python3
"""Prints a case file of seeded random shapes, for `weft bench`."""

import argparse
import math
import random
from collections.abc import Callable

Case = tuple[str, str, list[int], str]  # op, dtype, shape, params

LEAST_BYTES, MOST_BYTES = 256 << 20, 400_000_000
WIDTHS = {"u8": 1, "f16": 2, "f32": 4, "f64": 8}


def random_shape(draw: random.Random, rank: int, width: int) -> list[int]:
    """A quarter of the extents are tiny. The others share the size, and are odd, round or any."""
    while True:
        shape = [draw.randint(2, 7) for _ in range(rank) if draw.random() < 0.25]
        shares = [draw.uniform(1, 3) for _ in range(rank - len(shape))]
        rest = draw.uniform(LEAST_BYTES, MOST_BYTES) / width / math.prod(shape)
        for share in shares:
            extent = max(2, round(math.pow(rest, share / sum(shares))))
            shape.append(draw.choice([extent | 1, extent, -(-extent // 16) * 16]))
        if LEAST_BYTES <= math.prod(shape) * width <= MOST_BYTES:
            draw.shuffle(shape)
            return shape


def permutation(draw: random.Random) -> Case:
    """Never the identity. Each of input and output starts off its alignment one time in three."""
    dtype, rank = draw.choice(list(WIDTHS)), draw.randint(2, 6)
    order = list(range(rank))
    while order == sorted(order):
        draw.shuffle(order)
    starts = [draw.choice([0, 0, draw.randint(1, 15)]) for _ in range(2)]
    params = f"order={'+'.join(map(str, order))},misalign={starts[0]}+{starts[1]}"
    return "permute", dtype, random_shape(draw, rank, WIDTHS[dtype]), params


SWEEPS: dict[str, Callable[[random.Random], Case]] = {"permutations": permutation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draw = random.Random(options.seed)
    print("group", "name", "op", "dtype", "shape", "params", sep="\t")
    for number in range(options.count):
        op, dtype, shape, params = SWEEPS[options.sweep](draw)
        print(
            options.sweep, f"{op}_{number}", op, dtype, "x".join(map(str, shape)), params, sep="\t"
        )


if __name__ == "__main__":
    main()
