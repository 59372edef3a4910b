#!/usr/bin/env python3
"""A custom kernel on PyTorch's tensors and stream, through ctypes.

Usage: pytorch.py PATH/TO/libweft.so
"""

import ctypes
import sys
from ctypes import c_char_p, c_double, c_int, c_int64, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

WF_READ, WF_WRITE = 1, 2


class Handle(ctypes.Structure):
    """A wf_value or a wf_argument, whose fields are private."""

    _fields_ = (("pointer", c_void_p), ("bits", c_uint64), ("tag", c_uint32))


class Size(ctypes.Structure):
    _fields_ = (("x", c_int64), ("y", c_int64), ("z", c_int64))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_uint32),
        ("rank", c_int),
        ("shape", c_int64 * 8),
        ("strides", c_int64 * 8),
        ("strided", ctypes.c_bool),
        ("device", c_void_p),
    )


weft = ctypes.CDLL(sys.argv[1])


def call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(weft, f"wf_{name}")
    function.restype = result
    return function(*arguments)


def value(name: str, *arguments: Any) -> Handle:
    made: Handle = call(name, Handle, *arguments)
    return made


def check(status: int) -> None:
    if status:
        raise RuntimeError(call("last_error", c_char_p).decode())


def build_swiglu() -> c_void_p:
    """out = up * gate / (1 + exp(-gate)), in f32, on bf16 tensors."""
    bf16, f32 = (call("type_parse", c_uint32, name) for name in (b"bf16", b"f32"))
    k = c_void_p(call("kernel_new", c_void_p, b"swiglu"))
    out = value("buffer", k, b"out", bf16, WF_WRITE)
    i = value("global_id", k)
    gate, up = (
        value("cast", value("load", value("buffer", k, name, bf16, WF_READ), i), f32)
        for name in (b"gate", b"up")
    )
    below = value("add", value("exp", value("neg", gate)), value("float", c_double(1)))
    call("store", None, out, i, value("cast", value("div", value("mul", up, gate), below), bf16))
    return k


def describe(tensor: torch.Tensor) -> Tensor:
    unwrap = ctypes.pythonapi.PyCapsule_GetPointer
    unwrap.restype, unwrap.argtypes = c_void_p, (ctypes.py_object, c_char_p)
    capsule, described = torch.utils.dlpack.to_dlpack(tensor), Tensor()
    managed = c_void_p(unwrap(capsule, b"dltensor"))
    check(call("tensor_from_dlpack", c_int, managed, ctypes.byref(described)))
    return described


def main() -> None:
    on_gpu = torch.cuda.is_available()
    gate, up = torch.randn(2, 1000, 1000, dtype=torch.bfloat16, device="cuda" if on_gpu else "cpu")
    out = torch.empty_like(gate)
    tensors = [describe(tensor) for tensor in (out, gate, up)]
    handle = c_void_p(torch.cuda.current_stream().cuda_stream if on_gpu else None)
    stream = c_void_p(call("stream_wrap", c_void_p, c_void_p(tensors[0].device), handle))

    kernel = build_swiglu()
    arguments = (Handle * 3)(*(value("tensor_argument", ctypes.byref(t)) for t in tensors))
    check(call("launch_with", c_int, stream, kernel, Size(out.numel(), 1, 1), arguments, 3))

    # The kernel is on PyTorch's own stream, so nothing has to wait for it.
    expected = torch.nn.functional.silu(gate.float()) * up.float()
    torch.testing.assert_close(out, expected.bfloat16())
    check(call("wait", c_int, stream))
    print(f"swiglu on {out.device} agrees with PyTorch")
    call("kernel_free", None, kernel)
    call("stream_free", None, stream)


if __name__ == "__main__":
    main()
