"""Runs ONNX's node test cases through `weft op`, reading them where they are installed.

To cover another operator, give it a line in OPERATORS.

Usage: onnx_cases.py DEVICE
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import get_attribute_value
from onnx.numpy_helper import to_array

from command import Array, RefusedError, op

FOLDERS = (
    Path("/usr/share/libonnx-testdata/data/node"),
    Path(onnx.__file__).parent / "backend/test/data/node",
)


class UnmatchedError(Exception):
    """No op of Weft's means what this case asks for."""


@dataclass
class Case:
    name: str
    operator: str
    attributes: dict[str, Any]
    inputs: list[Array]
    outputs: list[Array]
    device: str

    def run(self, name: str, *inputs: Array, **keys: object) -> Array:
        return op(name, *inputs, device=self.device, **keys)

    def get(self, attribute: str, default: object) -> Any:
        return self.attributes.get(attribute, default)

    def exclude(self, *attributes: str) -> None:
        for attribute in attributes:
            if self.get(attribute, 0):
                raise UnmatchedError(attribute)


def scatter(name: str, case: Case) -> list[Array]:
    kind = case.get("reduction", b"none").decode().replace("none", "replace")
    keys = {"axis": case.get("axis", 0)} if name == "scatter" else {}
    return [case.run(name, *case.inputs, kind=kind, **keys)]


def reduce(name: str, case: Case) -> list[Array]:
    """Newer versions of the operators take the axes as an input."""
    x, *rest = case.inputs
    axes = rest[0].tolist() if rest else case.get("axes", [])
    if not axes:
        case.exclude("noop_with_empty_axes")
    if x.size == 0 and name in ("min", "max"):
        raise UnmatchedError("an empty axis, which is an error in Weft")
    keys = {"axes": "+".join(map(str, axes))} if axes else {}
    return [case.run(name, x, keepdims=case.get("keepdims", 1), **keys)]


def arg_reduce(name: str, case: Case) -> list[Array]:
    case.exclude("select_last_index")
    keepdims = case.get("keepdims", 1)
    return [case.run(name, *case.inputs, axes=case.get("axis", 0), keepdims=keepdims)]


def softmax(name: str, case: Case) -> list[Array]:
    return [case.run(name, *case.inputs, axis=case.get("axis", -1))]


def layer_norm(case: Case) -> list[Array]:
    """Weft does not give the optional outputs, which are each row's statistics."""
    keys = {"axis": case.get("axis", -1), "epsilon": case.get("epsilon", 1e-5)}
    return [case.run("layer_norm", *case.inputs, **keys)]


def cumsum(case: Case) -> list[Array]:
    case.exclude("exclusive", "reverse")
    x, axis = case.inputs
    dtype = case.outputs[0].dtype  # `weft op` widens integers, as NumPy does
    total = case.run("cumsum", x, axis=axis.item())
    return [total.astype(dtype) if np.issubdtype(dtype, np.integer) else total]


def top_k(case: Case) -> list[Array]:
    x, k = case.inputs
    keys = {"axis": case.get("axis", -1), "k": k.item(), "largest": case.get("largest", 1)}
    return [case.run(name, x, **keys) for name in ("top_k", "top_k_indices")]


def select(case: Case) -> list[Array]:
    """Weft takes a vector of indices, whose shape then replaces the axis."""
    x, indices = case.inputs
    axis = case.get("axis", 0) % x.ndim
    rows = case.run("select", x, indices.ravel(), axis=axis)
    return [rows.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])]


def gather(case: Case) -> list[Array]:
    return [case.run("gather", *case.inputs, axis=case.get("axis", 0))]


def gather_nd(case: Case) -> list[Array]:
    return [case.run("gather_nd", *case.inputs, batch_axes=case.get("batch_dims", 0))]


def needs_functions(_case: Case) -> list[Array]:
    raise UnmatchedError("a sum with a function before or after, which only the C API takes")


# Each gives the operator's outputs, or the first few of them.
OPERATORS: dict[str, Callable[[Case], list[Array]]] = {
    "ReduceSum": partial(reduce, "sum"),
    "ReduceProd": partial(reduce, "prod"),
    "ReduceMean": partial(reduce, "mean"),
    "ReduceMin": partial(reduce, "min"),
    "ReduceMax": partial(reduce, "max"),
    "ReduceL2": partial(reduce, "l2_norm"),
    "ReduceLogSumExp": partial(reduce, "logsumexp"),
    "ReduceL1": needs_functions,
    "ReduceLogSum": needs_functions,
    "ReduceSumSquare": needs_functions,
    "ArgMin": partial(arg_reduce, "argmin"),
    "ArgMax": partial(arg_reduce, "argmax"),
    "Softmax": partial(softmax, "softmax"),
    "LogSoftmax": partial(softmax, "log_softmax"),
    "LayerNormalization": layer_norm,
    "Gather": select,
    "GatherElements": gather,
    "GatherND": gather_nd,
    "CumSum": cumsum,
    "TopK": top_k,
    "Scatter": partial(scatter, "scatter"),
    "ScatterElements": partial(scatter, "scatter"),
    "ScatterND": partial(scatter, "scatter_nd"),
}


def arrays(folder: Path, kind: str) -> list[Array]:
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [to_array(onnx.load_tensor(str(path))) for path in paths]


def read_cases(root: Path, device: str) -> Iterator[Case]:
    for model in sorted(root.glob("*/model.onnx")):
        node, *others = onnx.load(str(model)).graph.node
        if others or node.op_type not in OPERATORS:
            continue
        attributes = {each.name: get_attribute_value(each) for each in node.attribute}
        inputs, outputs = arrays(model.parent, "input"), arrays(model.parent, "output")
        yield Case(model.parent.name, node.op_type, attributes, inputs, outputs, device)


def verdict(case: Case) -> tuple[str, str]:
    try:
        for got, wanted in zip(OPERATORS[case.operator](case), case.outputs, strict=False):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), "type or shape differs"
            if np.issubdtype(wanted.dtype, np.floating):
                assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
            else:
                assert_array_equal(got, wanted)
    except UnmatchedError as reason:
        return "unmatched", str(reason)
    except (AssertionError, RefusedError) as reason:
        return "failed", str(reason)
    return "passed", ""


def main(device: str) -> int:
    root = next((folder for folder in FOLDERS if any(folder.glob("*/model.onnx"))), None)
    if not root:
        print("ONNX's test data is not installed")
        return 77
    cases = list(read_cases(root, device))
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(verdict, cases))
    for case, (word, reason) in zip(cases, verdicts, strict=True):
        print(f"{word:10}{case.name}", reason, sep=": " if reason else "")
    counts = Counter(word for word, _ in verdicts)
    print(f"{root} on {device}:", ", ".join(f"{count} {word}" for word, count in counts.items()))
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
