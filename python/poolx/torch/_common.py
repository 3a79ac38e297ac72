"""What the functions share: arguments, shapes and memory formats."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _ops

Ints = int | Sequence[int]


class ArgumentError(ValueError, RuntimeError):
    """PyTorch raises one or the other."""


def each(given: Any, count: int, name: str) -> list[Any]:
    if type(given) is int:
        return [given] * count
    found = list(given) if isinstance(given, tuple | list) else [given]
    if len(found) not in (1, count):
        raise ArgumentError(f"{name} has {len(found)} values but must have one, or one for each of the {count} axes")
    return [n if isinstance(n, int | torch.SymInt) else operator.index(n) for n in found] * (count // len(found))


def checked(x: Tensor, in_float_on: str | None = None) -> Tensor:
    """`in_float_on`: the kind of device on which PyTorch's autocast runs this op in float32."""
    if not isinstance(x, Tensor):
        raise TypeError(f"the input is a {type(x).__name__} but must be a tensor")
    if not (x.is_cpu or x.is_cuda or x.is_meta):
        raise TypeError(f"the input is on {x.device}, but must be on the CPU or on a CUDA device")
    # A registered op would pass no tangent on, and say nothing.
    if not torch.compiler.is_compiling() and forward_ad.unpack_dual(x).tangent is not None:
        raise NotImplementedError("poolx.torch has no forward-mode derivatives")
    is_short = in_float_on is not None and x.dtype in (torch.float16, torch.bfloat16)
    return x.float() if is_short and x.device.type == in_float_on and torch.is_autocast_enabled(x.device.type) else x


def batched(pool: Callable[[Tensor], Any], x: Tensor, count: int) -> Any:
    """Gives `pool` a batch axis, and takes it off again."""
    if x.dim() not in (count + 1, count + 2) or 0 in x.shape[-count:]:
        raise ArgumentError(
            f"the input has the shape {tuple(x.shape)} but must have channels and {count} spatial axes "
            "that are not empty, and perhaps a batch"
        )
    if x.dim() == count + 2:
        return pool(x)
    found = pool(x.unsqueeze(0))
    return tuple(part.squeeze(0) for part in found) if isinstance(found, tuple) else found.squeeze(0)


def is_channels_last(x: Tensor) -> bool:
    if x.dim() not in (4, 5) or x.is_contiguous():
        return False
    shape, strides = x.shape, x.stride()
    return all(shape[axis] == 1 or 0 < strides[1] < strides[axis] for axis in range(2, len(shape)))


def linear(
    x: Tensor, kind: str, window: list[int], numbers: list[float], target: list[int], taps: Tensor | None = None
) -> Tensor:
    found: Tensor = _ops.linear(x, taps, kind, window, numbers, x.shape, target, is_channels_last(x), False)
    return found


def sliding(
    x: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[list[int], list[int]]:
    """The window, and the result's shape."""
    count = x.dim() - 2
    sizes = each(kernel_size, count, "kernel_size")
    is_omitted = stride is None or (isinstance(stride, tuple | list) and len(stride) == 0)
    strides = sizes if is_omitted else each(stride, count, "stride")
    dilations, pads = each(dilation, count, "dilation"), each(padding, count, "padding")
    shape: list[Any] = [x.size(0), x.size(1)]
    for extent, size, step, gap, pad in zip(x.shape[2:], sizes, strides, dilations, pads, strict=True):
        if min(size, step, gap) < 1 or not 0 <= 2 * pad <= size:
            raise ArgumentError(
                f"kernel_size {size}, stride {step} and dilation {gap} must be at least 1, "
                f"and padding {pad} from 0 to half the size"
            )
        windows = (extent + 2 * pad - (size - 1) * gap - 1 + (step - 1 if ceil_mode else 0)) // step + 1
        shape.append(torch.sym_min(windows, (extent + pad - 1) // step + 1) if ceil_mode else windows)
        if shape[-1] < 1:
            raise ArgumentError(f"the window spans {(size - 1) * gap + 1} but the padded input has {extent + 2 * pad}")
    return [*sizes, *strides, *dilations, *pads, *pads, int(ceil_mode)], shape


def binned(x: Tensor, output_size: Any) -> list[int]:
    """The shape of an adaptive pool's result."""
    given = output_size if isinstance(output_size, tuple | list) else [output_size] * (x.dim() - 2)
    if len(given) != x.dim() - 2:
        raise ArgumentError(
            f"output_size has {len(given)} values but must have one for each of the {x.dim() - 2} spatial axes"
        )
    extents = each(
        [own if n is None else n for n, own in zip(given, x.shape[2:], strict=True)], len(given), "output_size"
    )
    if any(n < 0 for n in extents):
        raise ArgumentError(f"output_size is {output_size} but must not be negative")
    return [x.size(0), x.size(1), *extents]
