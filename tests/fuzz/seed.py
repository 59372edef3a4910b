"""Writes a fuzzer's first inputs into FOLDER, and its words into FOLDER.dict."""

import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = {
    "text": ["ir/ops.def", "ir/ops.c", "ir/type.c", "ir/parse.c", "ir/lex.c"],
    "npy": ["tools/io/npy.c"],
}


def texts() -> Iterator[bytes]:
    for folder in ("examples", "tests"):
        for path in sorted((ROOT / folder).rglob("*.weft")):
            yield from re.findall(rb"^kernel .*?^}", path.read_bytes(), re.DOTALL | re.MULTILINE)
    for page in (ROOT / "docs").glob("*.md"):
        yield from re.findall(rb"```weft\n(.*?)```", page.read_bytes(), re.DOTALL)


def arrays() -> Iterator[bytes]:
    shapes = {"()": 1, "(0,)": 0, "(3,)": 3, "(2, 1, 3)": 6}
    for kind in ("|b1", "<i2", ">u4", "<V2", ">f2", "<f8"):
        for shape, count in shapes.items():
            for version, length in ((1, "<H"), (3, "<I")):
                order = f"'fortran_order': {version > 1}"
                header = f"{{'descr': '{kind}', {order}, 'shape': {shape}}}\n"
                start = b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(header))
                yield start + header.encode() + bytes(range(count * int(kind[2])))


def main(target: str, folder: str) -> None:
    Path(folder).mkdir(exist_ok=True)
    for number, seed in enumerate(texts() if target == "text" else arrays()):
        Path(folder, f"seed-{number}").write_bytes(seed)
    source = "".join((ROOT / path).read_text() for path in SOURCES[target])
    words = sorted(set(re.findall(r'"\w+"', source)))
    Path(f"{folder}.dict").write_text("\n".join(words) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
