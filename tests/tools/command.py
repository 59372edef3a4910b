"""Runs the weft command, which $WEFT names, on NumPy arrays."""

import io
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROOT = Path(__file__).resolve().parents[2]


class RefusedError(Exception):
    """The command exited with 1, and this message."""


def saved(array: Array, version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def weft(*words: str, **files: Array | bytes) -> Array:
    """Runs in a folder where each keyword is a .npy file, and returns the out.npy it leaves."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else saved(content)
            Path(folder, f"{name}.npy").write_bytes(data)
        command = [os.environ["WEFT"], *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode == 1:
            assert len(list(Path(folder).iterdir())) == len(files), "a failure left a file"
            raise RefusedError(done.stderr)
        assert done.returncode == 0, done.stderr
        result: Array = np.load(Path(folder, "out.npy"))
        return result


def op(name: str, *inputs: Array | bytes, device: str = "cpu", **keys: object) -> Array:
    files = {f"input{position}": content for position, content in enumerate(inputs)}
    words = [f"{file}.npy" for file in files] + [f"{key}={value}" for key, value in keys.items()]
    return weft("op", name, *words, "--device", device, "-o", "out.npy", **files)
