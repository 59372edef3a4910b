"""compare.py joins Weft's times with the peers'."""

import sys
import tempfile
import unittest
from pathlib import Path

from command import ROOT

sys.path.insert(0, str(ROOT / "tools/bench"))

from cases import Row, read_cases, read_table
from compare import join


def table(*lines: str) -> list[Row]:
    """Through a file as Windows would save it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.tsv")
        path.write_text("\r\n".join(lines).replace(" ", "\t"), encoding="utf-8-sig")
        return read_table(path)


class Compare(unittest.TestCase):
    def test_ratios_and_means_leave_out_wrong_results(self) -> None:
        joined = join(
            table("group name", "g a", "g b", "", "g c", "h d"),
            table("name weft floor check", "a 20 10 ok", "b 80 10 ok", "c 1 10 wrong", "d 3 2 ok"),
            table("# a GPU", "name floor torch jax", "a 9 50 40", "b 9 40 -", "c 9 5 5"),
        )
        self.assertEqual(
            [" ".join(row) for row in joined],
            [
                "name check weft floor torch jax over_floor over_peer",
                "a ok 20 10 50 40 2.00 0.50",
                "b ok 80 10 40 - 8.00 2.00",
                "c wrong 1 10 5 5 - -",
                "mean:g - - - - - 4.00 1.00",
                "d ok 3 2 - - 1.50 -",
                "mean:h - - - - - 1.50 -",
            ],
        )

    def test_filters_name_groups_and_cases(self) -> None:
        path = ROOT / "tools/bench/small.tsv"
        names = [case["name"] for case in read_cases(path, ["sum_all", "select"])]
        self.assertEqual(names, ["embed", "middle_axis", "sum_all"])
        with self.assertRaisesRegex(SystemExit, "no group or case is named 'selct'"):
            read_cases(path, ["selct"])


if __name__ == "__main__":
    unittest.main()
