"""Every kind of file that NumPy writes either comes through weft unchanged, or is refused."""

import io
import tempfile
import unittest

import numpy as np
from numpy.testing import assert_array_equal

from command import ROOT, Array, RefusedError, op, saved, weft

NUMBERS = np.arange(-7, 17).reshape(2, 3, 4)
FLOATS = NUMBERS.astype(np.float32)


def passed_through(file: Array | bytes, type_name: str = "f32") -> Array:
    """Loads the file as a buffer of a kernel that does nothing, and saves it again."""
    with tempfile.NamedTemporaryFile("w", suffix=".weft") as kernel:
        print(f"kernel keep {{\n%x: {type_name} = buffer [read]\n}}", file=kernel, flush=True)
        words = ("x=x.npy", "--size", "0", "--device", "cpu", "-o", "x=out.npy")
        return weft("run", kernel.name, *words, x=file)


class Reading(unittest.TestCase):
    def test_types_in_both_byte_orders(self) -> None:
        for code in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"):
            name = "bool" if code == "b1" else f"{code[0]}{8 * int(code[1])}"
            for order in "<>":
                with self.subTest(order + code):
                    loaded = passed_through(NUMBERS.astype(order + code), name)
                    assert_array_equal(loaded, NUMBERS.astype(code), strict=True)

    def test_bf16_is_two_raw_bytes(self) -> None:
        halves = (FLOATS.view(np.uint32) >> 16).astype(np.uint16).view("V2")
        for file in saved(halves), saved(halves).replace(b"|V2", b"<V2"):
            sums = op("sum", file, axes=2).view(np.uint16).astype(np.uint32) << 16
            assert_array_equal(sums.view(np.float32), FLOATS.sum(2))

    def test_versions(self) -> None:
        for version in (1, 0), (2, 0), (3, 0):
            assert_array_equal(passed_through(saved(FLOATS, version)), FLOATS, strict=True)

    def test_fortran_order(self) -> None:
        for code in "<f4", ">f4":
            file = saved(NUMBERS.astype(code, order="F"))
            self.assertIn(b"'fortran_order': True", file)
            assert_array_equal(passed_through(file), FLOATS, strict=True)

    def test_odd_shapes(self) -> None:
        for shape in (), (0,), (3, 0, 2), (1,), (1, 2) * 4:
            array = np.full(shape, 2.5, np.float32)
            assert_array_equal(passed_through(array), array, strict=True)

    def test_refusals_name_the_file_and_the_cause(self) -> None:
        archive = io.BytesIO()
        np.savez(archive, FLOATS)
        refused: dict[str, Array | bytes] = {
            "object arrays": np.array([{}, None]),
            "complex arrays": FLOATS.astype(np.complex64),
            "string arrays": np.array(["weft"]),
            "datetime arrays": np.zeros(2, "datetime64[s]"),
            "structured arrays": np.zeros(2, "i4,f4"),
            "rank is over the limit of 8": np.zeros((1,) * 9),
            "too short: it has 95 of its 96 bytes": saved(FLOATS)[:-1],
            "too short: it ends in its header": saved(FLOATS)[:40],
            "too long: .* several arrays": saved(FLOATS) + saved(FLOATS),
            "too long: .* line ends": saved(FLOATS).replace(b"\n", b"\r\n"),
            "npz archive": archive.getvalue(),
            "not a .npy file": b"1,2,3\n",
            "is f64, but the buffer 'x' holds f32": FLOATS.astype(np.float64),
        }
        for cause, file in refused.items():
            with self.subTest(cause), self.assertRaisesRegex(RefusedError, f"^x.npy: .*{cause}"):
                passed_through(file)


class Commands(unittest.TestCase):
    def test_run_saxpy(self) -> None:
        words = ("run", str(ROOT / "examples/saxpy.weft"), "a=-0.5", "x=x.npy", "-o", "y=out.npy")
        for device in "cpu", "interp":
            y = weft(*words, "y=y.npy", "--device", device, x=FLOATS, y=FLOATS * FLOATS)
            assert_array_equal(y, FLOATS * FLOATS - FLOATS / 2, strict=True)
        assert_array_equal(weft(*words, "--device=cpu", x=FLOATS), -FLOATS / 2, strict=True)
        with self.assertRaisesRegex(RefusedError, "saxpy.* 24"):
            weft(*words, "--device=cpu", "--size=25", x=FLOATS)

    def test_sum_has_the_defaults_of_numpy(self) -> None:
        assert_array_equal(op("sum", FLOATS), np.asarray(FLOATS.sum()), strict=True)
        kept = op("sum", FLOATS, axes="0+-1", keepdims=1)
        assert_array_equal(kept, FLOATS.sum((0, 2), keepdims=True), strict=True)
        assert_array_equal(op("sum", FLOATS[:0], axes=0), FLOATS[:0].sum(0), strict=True)

    def test_bad_arguments_leave_no_output(self) -> None:
        with self.assertRaisesRegex(RefusedError, "select.* 7"):
            op("select", FLOATS, np.array([0, 7]))
        with self.assertRaisesRegex(RefusedError, "axis 3 is out of range"):
            op("sum", FLOATS, axes=3)
        with self.assertRaisesRegex(RefusedError, "differ in type or shape"):
            op("add", FLOATS, FLOATS.T)


if __name__ == "__main__":
    unittest.main()
