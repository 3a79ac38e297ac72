"""Users' arrays as expressions, and expressions as arrays of the users' kind."""

import sys
from typing import Any

import numpy as np

from . import _core

# NumPy has no bfloat16.
NUMPY_TYPES: dict[_core.DType, np.dtype] = {
    kind: np.dtype(kind.name) for kind in _core.DType if kind is not _core.DType.bfloat16
}


def type_named(dtype: Any) -> _core.DType:
    """From a name, or from a type of NumPy's or PyTorch's."""
    name = str(dtype).removeprefix("torch.")
    name = name if name in _core.DType.__members__ else np.dtype(dtype).name
    if name not in _core.DType.__members__:
        raise TypeError(f"poolx takes bool, integers and floating-point numbers of up to 64 bits, not {name}")
    return _core.DType[name]


def is_instance(x: object, module: str, name: str) -> bool:
    """Never imports the module: whoever has such an object has done so."""
    return module in sys.modules and isinstance(x, getattr(sys.modules[module], name))


def is_native(x: np.ndarray) -> bool:
    return x.dtype.isnative and x.flags.aligned


def read(x: Any, layout: _core.Layout) -> _core.Expression:
    """Copies only what is unaligned or in the other byte order."""
    if type(x) is not np.ndarray:
        if is_instance(x, "numpy.ma", "MaskedArray"):
            raise TypeError("poolx would ignore the mask of a masked array; fill it first")
        if is_instance(x, "torch", "Tensor"):
            x = _detached(x)
        if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
            return _core.input(x, layout)
        x = np.asarray(x)
    if x.dtype.kind not in "biuf" or x.itemsize > 8:
        type_named(x.dtype)
    return _core.input(x if is_native(x) else x.astype(x.dtype.newbyteorder("=")), layout)


def evaluate(e: _core.Expression, like: Any, out: Any = None) -> Any:
    """Into `out`, or else a new array of the kind of `like`, with its order of strides."""
    if out is not None:
        return _write(e, out)
    if type(like) is not np.ndarray:
        if is_instance(like, "torch", "Tensor"):
            torch = sys.modules["torch"]
            order = like.dim_order() if like.ndim == len(e.shape) else range(len(e.shape))
            return _write(
                e, torch.empty_permuted(e.shape, order, dtype=getattr(torch, e.dtype.name), device=like.device)
            )
        if e.is_on_gpu:
            return _write(e, _empty_on_gpu(e, like))
    result = empty(e.shape, e.dtype, like)
    _core.assign(result, e)
    is_foreign = not isinstance(like, np.ndarray) and hasattr(like, "__array_namespace__")
    return like.__array_namespace__().from_dlpack(result) if is_foreign else result


def stream_of(x: Any) -> int:
    """The current CUDA stream of x's library, or else the default one, which DLPack has made wait for x."""
    if is_instance(x, "torch", "Tensor") and x.is_cuda:
        return int(sys.modules["torch"].cuda.current_stream(x.device).cuda_stream)
    if is_instance(x, "cupy", "ndarray"):
        return int(sys.modules["cupy"].cuda.get_current_stream(x.device.id).ptr)
    return 0


def empty(shape: list[int], kind: _core.DType, like: Any) -> np.ndarray:
    if kind is _core.DType.bfloat16:
        raise TypeError("NumPy has no bfloat16; cast the result")
    if type(like) is np.ndarray and not like.flags.c_contiguous and like.ndim == len(shape) and 0 not in like.strides:
        return np.empty_like(like, NUMPY_TYPES[kind], shape=shape)
    return np.empty(shape, NUMPY_TYPES[kind])


def _write(e: _core.Expression, out: Any) -> Any:
    if isinstance(out, np.ndarray):
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        type_named(out.dtype)
        if is_native(out):
            _core.assign(out, e)
        else:
            out[...] = _write(e, np.empty(out.shape, out.dtype.newbyteorder("=")))
        return out
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__} but must be an array")
    if is_instance(out, "torch", "Tensor"):
        if out.is_neg():
            raise ValueError("out is a negated view")
        sys.modules["torch"].autograd.graph.increment_version(out)
        _core.assign(_detached(out), e, stream_of(out))
    else:
        _core.assign(out, e, stream_of(out))
    return out


def _empty_on_gpu(e: _core.Expression, like: Any) -> Any:
    if not is_instance(like, "cupy", "ndarray"):
        raise TypeError(f"on a GPU, poolx makes PyTorch's and CuPy's arrays but no {type(like).__name__}; give out")
    with like.device:
        return sys.modules["cupy"].empty_like(like, e.dtype.name, shape=e.shape)


def _detached(x: Any) -> Any:
    if x.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise TypeError("the tensor requires a gradient, which this call would lose; use poolx.torch, or detach it")
    return x.detach().resolve_neg()
