#!/usr/bin/env python3
"""Draws a table that compare.py wrote with -o as an SVG, on standard output."""

import argparse
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from cases import Row, read_table

LEFT, TOP, PITCH, DOUBLING, DOUBLINGS = 150, 52, 13, 90, 6
SERIES = {"Weft": "#c2410c", "fastest peer": "#1d4ed8", "PyTorch": "#9ca3af"}
PEERS = ("torch", "torch_compile", "jax", "cupy", "cudnn")


def times(row: Row) -> list[float]:
    """In the order of SERIES."""
    fastest = min(float(row[peer]) for peer in PEERS if row.get(peer, "-") != "-")
    return [float(row["weft"]), fastest, float(row["torch"])]


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{colour}"/>'


def shapes(rows: list[Row]) -> Iterator[str]:
    yield text(10, 12, "Time over the floor:", "start")
    for place, (name, colour) in enumerate(SERIES.items()):
        yield dot(LEFT + 110 * place, 12, colour) + text(LEFT + 110 * place + 9, 12, name, "start")
    for power in range(DOUBLINGS + 1):
        x = LEFT + DOUBLING * power
        yield text(x, TOP - 18, f"{1 << power}x", "middle")
        yield f'<path d="M{x} {TOP - 8}v{PITCH * len(rows) + 4}" stroke="#e5e7eb"/>'
    for place, row in enumerate(rows):
        y = TOP + PITCH * place
        yield text(LEFT - 20, y, row["name"], "end")
        for time, colour in reversed(list(zip(times(row), SERIES.values(), strict=True))):
            yield dot(LEFT + DOUBLING * math.log2(time / float(row["floor"])), y, colour)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    rows = [row for row in read_table(parser.parse_args().table) if row["check"] == "ok"]
    size = f'width="{LEFT + DOUBLING * DOUBLINGS + 30}" height="{TOP + PITCH * len(rows) + 4}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    print(f'<rect {size} fill="white"/>', *shapes(rows), "</svg>", sep="\n")


if __name__ == "__main__":
    main()
