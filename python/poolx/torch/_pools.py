"""The pools."""

import math
from typing import Any

import torch
from torch import Tensor

from . import _ops
from ._common import ArgumentError, Ints, batched, binned, checked, each, is_channels_last, linear, sliding


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(1, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(2, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(3, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    return _avg_pool(1, input, (kernel_size, stride, padding, 1, ceil_mode), count_include_pad, None)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return _avg_pool(2, input, (kernel_size, stride, padding, 1, ceil_mode), count_include_pad, divisor_override)


def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return _avg_pool(3, input, (kernel_size, stride, padding, 1, ceil_mode), count_include_pad, divisor_override)


def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(1, input, norm_type, (kernel_size, stride, 0, 1, ceil_mode))


def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(2, input, norm_type, (kernel_size, stride, 0, 1, ceil_mode))


def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    return _lp_pool(3, input, norm_type, (kernel_size, stride, 0, 1, ceil_mode))


def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(3, input, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    return batched(lambda x: _maxima(x, [], binned(x, output_size), return_indices), checked(input), 1)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    return batched(lambda x: _maxima(x, [], binned(x, output_size), return_indices), checked(input), 2)


def adaptive_max_pool3d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    return batched(lambda x: _maxima(x, [], binned(x, output_size), return_indices), checked(input, "cpu"), 3)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


def _maxima(x: Tensor, window: list[int], shape: list[int], return_indices: bool) -> Any:
    channels_last = is_channels_last(x)
    # A trace may be run with gradients later.
    if not (
        return_indices
        or (x.requires_grad and torch.is_grad_enabled())
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or torch.compiler.is_exporting()
    ):
        return _ops.max_pool(x, window, shape, channels_last)
    y, winners = _ops.max_pool_with_winners(x, window, shape, channels_last)
    return (y, _ops.indices(winners, window, x.shape, channels_last)) if return_indices else y


def _max_pool(count: int, input: Tensor, window: tuple[Any, ...], return_indices: bool) -> Any:
    return batched(
        lambda x: _maxima(x, *sliding(x, *window), return_indices),
        checked(input, "cpu" if count == 3 and not return_indices else None),
        count,
    )


def _avg_pool(count: int, input: Tensor, window: tuple[Any, ...], count_padding: bool, divisor: int | None) -> Tensor:
    if divisor == 0:
        raise ArgumentError("divisor_override must not be 0")

    def pool(x: Tensor) -> Tensor:
        numbers, shape = sliding(x, *window)
        return linear(x, "mean" if divisor is None else "sum", numbers, [float(divisor or count_padding)], shape)

    found: Tensor = batched(pool, checked(input, "cpu" if count == 3 else None), count)
    return found


def _lp_pool(count: int, input: Tensor, p: float, window: tuple[Any, ...]) -> Tensor:
    if p == 0:
        raise ArgumentError("norm_type must not be 0")
    if math.isinf(p):
        sign = math.copysign(1, p)
        found: Tensor = sign * _max_pool(count, sign * input.abs(), window, False)
        return found
    # As in PyTorch, a window that ceil_mode cuts short is scaled up to a whole one.
    sums = _avg_pool(count, input.pow(p), window, True, None) * math.prod(each(window[0], count, "kernel_size"))
    is_zero = sums == 0
    return torch.where(is_zero, 0 if p > 0 else math.inf, torch.where(is_zero, 1, sums).pow(1 / p))


def _adaptive_avg_pool(count: int, input: Tensor, output_size: Any) -> Tensor:
    found: Tensor = batched(
        lambda x: linear(x, "mean", [], [0.0], binned(x, output_size)),
        checked(input, "cpu" if count == 3 else None),
        count,
    )
    return found


def _max_unpool(
    count: int, input: Tensor, indices: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, output_size: Any
) -> Tensor:
    if indices.device != input.device:
        raise ArgumentError("indices must be on the input's device")
    if indices.dtype is not torch.int64 or indices.shape != input.shape:
        raise ArgumentError(f"indices must hold int64, and have the input's shape {tuple(input.shape)}")
    sizes, pads = each(kernel_size, count, "kernel_size"), each(padding, count, "padding")
    strides = sizes if stride is None else each(stride, count, "stride")
    if min(*sizes, *strides) < 1 or (output_size is not None and len(output_size) not in (count, count + 2)):
        raise ArgumentError(
            f"kernel_size and stride must be at least 1, and output_size have {count} or {count + 2} values"
        )

    def unpool(y: Tensor) -> Tensor:
        usual = [
            (n - 1) * step + size - 2 * pad
            for n, size, step, pad in zip(y.shape[2:], sizes, strides, pads, strict=True)
        ]
        extents = usual if output_size is None else list(output_size[-count:])
        if any(n < 0 or abs(n - own) >= step for n, own, step in zip(extents, usual, strides, strict=True)):
            raise ArgumentError(
                f"output_size is {extents} but must not be negative, and lie within a stride of {usual}"
            )
        return linear(
            y, "unpool", [*sizes, *strides, *pads], [], [y.size(0), y.size(1), *extents], indices.reshape(y.shape)
        )

    found: Tensor = batched(unpool, checked(input, "cpu"), count)
    return found
