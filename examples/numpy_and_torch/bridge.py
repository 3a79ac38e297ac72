"""Calls poolx on NumPy arrays and PyTorch tensors through DLPack, with no copy in either direction.

    python bridge.py path/to/libpoolx_bridge.so

Needs NumPy 2.1 or later, or PyTorch 2.9 or later: those exchange DLPack 1.0.
"""

import ctypes
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

CAPSULE_NAME = b"dltensor_versioned"
CPU = (1, 0)

PerAxis = ctypes.c_int64 * 3

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Request(ctypes.Structure):
    _fields_ = [
        ("op", ctypes.c_char_p),
        ("size", PerAxis),
        ("stride", PerAxis),
        ("dilation", PerAxis),
        ("padding", PerAxis),
        ("ceil_mode", ctypes.c_bool),
        ("count_padding", ctypes.c_bool),
    ]


class Result:
    """A tensor that poolx made, for one call of `from_dlpack`, whose array then frees it."""

    def __init__(self, pointer: int) -> None:
        self._capsule = new_capsule(pointer, CAPSULE_NAME, None)

    def __dlpack__(self, **_options: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU


def per_axis(name: str, values: int | Sequence[int], axes: int) -> "ctypes.Array[ctypes.c_int64]":
    if isinstance(values, int):
        return PerAxis(values, values, values)
    if len(values) != axes:
        raise ValueError(f"{name} has {len(values)} values for {axes} spatial axes")
    return PerAxis(*values[:3])


class Poolx:
    def __init__(self, library: str) -> None:
        self._pool = ctypes.CDLL(str(Path(library).resolve())).poolx_pool
        self._pool.restype = ctypes.c_void_p
        self._pool.argtypes = [ctypes.c_void_p, ctypes.POINTER(Request), ctypes.c_char_p, ctypes.c_size_t]

    def pool(
        self,
        op: str,
        x: Any,  # noqa: ANN401 - an array of either library, and PyTorch may be absent
        size: int | Sequence[int],
        *,
        stride: int | Sequence[int] | None = None,
        dilation: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        ceil_mode: bool = False,
        count_padding: bool = False,
    ) -> Any:  # noqa: ANN401
        """Pools float32 `x`, of shape (N, C, spatial...), by "max", "argmax" or "avg", into an array of its library."""
        lists = {"size": size, "stride": size if stride is None else stride, "dilation": dilation, "padding": padding}
        request = Request(
            op=op.encode(),
            ceil_mode=ceil_mode,
            count_padding=count_padding,
            **{name: per_axis(name, values, x.ndim - 2) for name, values in lists.items()},
        )
        capsule = x.__dlpack__(max_version=(1, 0))  # Keeps the elements alive during the call.
        error = ctypes.create_string_buffer(512)
        pointer = self._pool(capsule_pointer(capsule, CAPSULE_NAME), request, error, len(error))
        if not pointer:
            raise ValueError(error.value.decode())
        library = np if isinstance(x, np.ndarray) else sys.modules["torch"]
        return library.from_dlpack(Result(pointer))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    x = np.arange(24, dtype=np.float32).reshape(1, 1, 4, 6)
    print(Poolx(sys.argv[1]).pool("max", x[..., ::-1], 2))


if __name__ == "__main__":
    main()
