"""The layout ops of `weft op` give what NumPy gives."""

import unittest
from typing import Literal

import numpy as np
from numpy.testing import assert_array_equal

from command import Array, RefusedError, op

X = np.arange(-7, 53, dtype=np.int16).reshape(3, 4, 5)
TILES = "((2,2),(4,2)):((4,16),(1,8))"
MODES: tuple[Literal["constant", "edge", "reflect", "wrap"], ...] = (
    "constant",
    "edge",
    "reflect",
    "wrap",
)


def same(got: Array, wanted: Array) -> None:
    assert_array_equal(got, wanted, strict=True)


class Layouts(unittest.TestCase):
    def test_views(self) -> None:
        same(op("contiguous", np.asfortranarray(X)), X)
        same(op("permute", X), X.T)
        same(op("permute", X, order="1+-1+0"), X.transpose(1, -1, 0))
        same(op("flip", X), np.flip(X))
        same(op("flip", X, axes="0+-1"), np.flip(X, (0, -1)))
        same(op("broadcast", X[:, :1], shape="2x3x6x5"), np.broadcast_to(X[:, :1], (2, 3, 6, 5)))
        same(op("reshape", X, shape="-1x6"), X.reshape(-1, 6))
        same(op("unmerge", X, axis=1, shape="2x-1"), X.reshape(3, 2, 2, 5))

    def test_slices(self) -> None:
        same(op("slice", X, slices="1:+::-1+-99:99:2"), X[1:, ::-1, -99:99:2])
        same(op("slice", X, slices=":+2:-99:-2+99:1:-3"), X[:, 2:-99:-2, 99:1:-3])
        same(op("slice", X, slices="2:1"), X[2:1])
        assigned = X.copy()
        assigned[::-2, 1:3] = X[0, 0]
        same(op("assign", X, X[0, 0], slices="::-2+1:3"), assigned)

    def test_copy_fill_and_concatenate(self) -> None:
        same(op("copy", X, dtype="f16"), X.astype(np.float16))
        same(op("fill", X.astype(np.int64), value=2**62 + 1), np.full(X.shape, 2**62 + 1))
        same(op("concatenate", X, X[:1]), np.concatenate([X, X[:1]]))
        same(op("concatenate", X[..., :2], X, axis=-1), np.concatenate([X[..., :2], X], -1))

    def test_pad(self) -> None:
        same(op("pad", X, widths=1, value=-3), np.pad(X, 1, constant_values=-3))
        for mode in MODES:
            padded = np.pad(X, [(0, 2), (9, 9), (1, 0)], mode)
            same(op("pad", X, widths="0+9+1", after="2+9+0", mode=mode), padded)

    def test_pack_and_unpack(self) -> None:
        x = X[:, 0]
        padded = np.pad(x, [(0, 1), (0, 3)], constant_values=9)
        tiles = padded.reshape(2, 2, 2, 4).transpose(0, 2, 1, 3).ravel()
        same(op("pack", x, layout=TILES, value=9), tiles)
        same(op("unpack", tiles, layout=TILES), padded)
        same(op("unpack", tiles, layout=TILES, shape="3x5"), x)
        same(op("pack", x[0], layout="5:2"), np.array([-7, 0, -6, 0, -5, 0, -4, 0, -3], np.int16))

    def test_refusals(self) -> None:
        refused = {
            "names axis 0 twice": ("permute", {"order": "0+0+1"}),
            "step of 0": ("slice", {"slices": "::0"}),
            "cannot cut 60 elements": ("reshape", {"shape": "-1x7"}),
            "x has rank 3, but layout has 2": ("pack", {"layout": TILES}),
        }
        for cause, (name, keys) in refused.items():
            with self.subTest(cause), self.assertRaisesRegex(RefusedError, cause):
                op(name, X, **keys)


if __name__ == "__main__":
    unittest.main()
