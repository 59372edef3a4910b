"""Looks up the embeddings of a real text's words, adds them back and sums the table.

Usage: embeddings.py DEVICE
"""

import re
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from command import ROOT, op


def main(device: str) -> None:
    licence = Path("/usr/share/common-licenses/GPL-3")
    text = (licence if licence.exists() else ROOT / "README.md").read_text(encoding="utf-8")
    vocabulary, ids = np.unique(re.findall(r"\w+", text.lower()), return_inverse=True)
    table = np.random.default_rng(1).standard_normal((len(vocabulary), 96), dtype=np.float32)

    rows = op("select", table, ids, axis=0, device=device)
    assert_array_equal(rows, table[ids], strict=True)

    updated = op("select_add", table, ids, rows, axis=0, device=device)
    expected = table.astype(np.float64)
    np.add.at(expected, ids, rows)
    assert updated.dtype == np.float32
    assert_allclose(updated, expected, rtol=2e-5)

    for axes, keepdims in ((0,), False), ((-1,), True), ((0, 1), False):
        names = "+".join(map(str, axes))
        total = op("sum", updated, axes=names, keepdims=int(keepdims), device=device)
        exact = updated.sum(axes, np.float64, keepdims=keepdims)
        assert total.dtype == np.float32 and total.shape == exact.shape
        assert np.all(abs(total - exact) <= 1e-6 * abs(updated).sum(axes, keepdims=keepdims))
    print(f"{len(ids)} words, {len(vocabulary)} distinct: {device} agrees with NumPy")


if __name__ == "__main__":
    main(sys.argv[1])
