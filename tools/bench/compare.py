#!/usr/bin/env python3
"""Runs `weft bench`, then the peers on the cases that Weft ran, and prints one table.

Times are in microseconds. `over_floor` and `over_peer` are Weft's time over the floor and over the
fastest peer's, so lower is better. Each group ends with the geometric means of its right results.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from cases import Row, read_table

HERE = Path(__file__).resolve().parent
RATIOS = ("over_floor", "over_peer")


def ratios(weft: Row, peers: Row) -> dict[str, float]:
    if weft["check"] != "ok":
        return {}
    fastest = min((float(time) for time in peers.values() if time != "-"), default=0)
    bases = zip(RATIOS, (float(weft["floor"]), fastest), strict=True)
    return {name: float(weft["weft"]) / base for name, base in bases if base}


def two_places(numbers: dict[str, float]) -> Row:
    return {name: f"{number:.2f}" for name, number in numbers.items()}


def join(cases: list[Row], weft: list[Row], peers: list[Row]) -> list[list[str]]:
    """The header, then each group's cases and their means."""
    group_of = {case["name"]: case["group"] for case in cases}
    peer_names = [name for row in peers[:1] for name in row if name not in ("name", "floor")]
    peer_times = {row["name"]: {peer: row[peer] for peer in peer_names} for row in peers}
    rows = []
    for group in dict.fromkeys(group_of[row["name"]] for row in weft):
        found: dict[str, list[float]] = {}
        for row in (row for row in weft if group_of[row["name"]] == group):
            times = peer_times.get(row["name"], {})
            rows.append(row | times | two_places(ratios(row, times)))
            for name, ratio in ratios(row, times).items():
                found.setdefault(name, []).append(ratio)
        means = {name: geometric_mean(numbers) for name, numbers in found.items()}
        rows.append({"name": f"mean:{group}"} | two_places(means))
    header = ["name", "check", "weft", "floor", *peer_names, *RATIOS]
    return [header, *([row.get(column, "-") for column in header] for row in rows)]


def print_aligned(table: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def run_for_table(command: list[str | Path], output: Path) -> tuple[list[Row], bool]:
    """Whatever rows the command left, and whether it succeeded."""
    status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
    return read_table(output) if output.exists() else [], status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="GROUP|CASE")
    parser.add_argument("--cases", type=Path, default=HERE / "cases.tsv")
    parser.add_argument("--weft", type=Path, default=HERE.parents[1] / "build/weft")
    parser.add_argument("--peers", help="some of them, as in torch,jax")
    parser.add_argument("-o", "--output", type=Path, help="also write the table here, with tabs")
    given = parser.parse_intermixed_args()

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "weft.tsv"), Path(folder, "peers.tsv")
        bench = [given.weft.absolute(), "bench", given.cases, *given.filters, "-o", ours]
        weft, weft_passed = run_for_table(bench, ours)
        if not weft:
            sys.exit(1)
        command: list[str | Path] = [sys.executable, HERE / "peers.py", given.cases, theirs]
        command += [row["name"] for row in weft] + (["--peers", given.peers] if given.peers else [])
        peers, peers_passed = run_for_table(command, theirs)

    table = join(read_table(given.cases), weft, peers)
    print_aligned(table)
    if given.output:
        given.output.write_text("".join("\t".join(row) + "\n" for row in table))
    sys.exit(not (weft_passed and peers_passed))


if __name__ == "__main__":
    main()
