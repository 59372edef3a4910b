"""numpy_peer.py makes the benchmark's cases smaller by its rule."""

import sys
import unittest

from command import ROOT

sys.path.insert(0, str(ROOT / "tools/bench"))

from cases import read_table
from numpy_peer import OPS, sixteenth


def smaller(shape: str, params: str) -> tuple[str, str]:
    row = sixteenth({"shape": shape, "params": params})
    return row["shape"], row["params"]


class Sixteenth(unittest.TestCase):
    def test_a_short_axis_passes_the_halving_on(self) -> None:
        self.assertEqual(smaller("24x20x18", "-"), ("3x10x18", "-"))

    def test_indices_shrink_only_with_their_axis(self) -> None:
        self.assertEqual(smaller("1601x8", "axis=0,n=64"), ("100x8", "axis=0,n=4"))
        self.assertEqual(smaller("1600x8", "axis=-1,n=64"), ("100x8", "axis=-1,n=64"))

    def test_every_memory_bound_case_has_a_form(self) -> None:
        for row in read_table(ROOT / "tools/bench/cases.tsv"):
            self.assertEqual(row["op"] in OPS, row["group"] not in ("matrix", "kernel"), row)


if __name__ == "__main__":
    unittest.main()
