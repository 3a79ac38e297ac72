"""The registered ops. They take batched tensors, and are told their results' shapes and memory formats.

A window is a flat list: the sizes, strides, dilations, paddings before and paddings after, and then ceil_mode. An empty
one stands for adaptive bins.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._arrays import stream_of
from .._core import Binary, Expression
from .._gradients import transposed

_TYPES = {getattr(torch, kind.name): kind for kind in _core.DType}
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
_LAYOUT = _core.Layout.channels_first

_library = torch.library.Library("poolx", "DEF")
_library.define("max_pool(Tensor x, int[] window, SymInt[] shape, bool channels_last) -> Tensor")
_library.define("max_pool_with_winners(Tensor x, int[] window, SymInt[] shape, bool channels_last) -> (Tensor, Tensor)")
_library.define("indices(Tensor winners, int[] window, SymInt[] x_shape, bool channels_last) -> Tensor")
# A linear map from the shape `source` to `target`, or its transpose. So each is the other's derivative.
_library.define(
    "linear(Tensor x, Tensor? taps, str kind, int[] window, float[] numbers, SymInt[] source, SymInt[] target, "
    "bool channels_last, bool transposes) -> Tensor"
)


def _empty(like: Tensor, shape: Sequence[int], channels_last: bool, dtype: torch.dtype | None = None) -> Tensor:
    order = _FORMATS[len(shape)] if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype or like.dtype, device=like.device, memory_format=order)


def _memory(x: Tensor, are_taps: bool = False) -> _core.Memory:
    if x.dtype not in _TYPES:
        raise TypeError(f"poolx.torch does not support {x.dtype}")
    kind = _core.DType.uint32 if are_taps and x.dtype is torch.int32 else _TYPES[x.dtype]
    return _core.Memory(x.data_ptr(), kind, x.shape, x.stride(), x.get_device())


def _executor(y: Tensor) -> tuple[int, int]:
    return torch.get_num_threads(), 0 if y.is_cpu else stream_of(y)


def _read(x: Tensor, are_taps: bool = False) -> Expression:
    return _core.borrow(_memory(x, are_taps), _LAYOUT)


def _write(y: Tensor, e: Expression, are_taps: bool = False) -> Tensor:
    _core.assign_memory(_memory(y, are_taps), e, *_executor(y))
    return y


def _window(window: list[int], pooled_shape: Sequence[int]) -> _core.Window:
    if not window:
        return _core.Window.bins(pooled_shape[2:])
    return _sliding_window(*window)


@lru_cache(256)
def _sliding_window(*window: int) -> _core.Window:
    count = len(window) // 5
    size, stride, dilation, before, after = (window[i * count : (i + 1) * count] for i in range(5))
    return _core.Window(size, stride, dilation, _core.Padding.valid, before, after, bool(window[-1]), [])


def _new_maxima(x: Tensor, window: list[int], shape: list[int], channels_last: bool) -> Tensor:
    return _empty(x, shape, channels_last)


def _max_pool(x: Tensor, window: list[int], shape: list[int], channels_last: bool) -> Tensor:
    y = _empty(x, shape, channels_last)
    return _write(y, _core.max_pool(_read(x), _window(window, shape))) if y.numel() else y


def _new_maxima_and_winners(
    x: Tensor, window: list[int], shape: list[int], channels_last: bool
) -> tuple[Tensor, Tensor]:
    fit_bytes = bool(window) and math.prod(window[: len(window) // 5]) <= 256
    return _empty(x, shape, channels_last), _empty(x, shape, channels_last, torch.uint8 if fit_bytes else torch.int32)


def _max_pool_with_winners(
    x: Tensor, window: list[int], shape: list[int], channels_last: bool
) -> tuple[Tensor, Tensor]:
    y, taps = _new_maxima_and_winners(x, window, shape, channels_last)
    if y.numel() and x.is_floating_point():
        _core.max_pool_with_winners(_memory(y), _memory(taps, True), _read(x), _window(window, shape), *_executor(y))
    elif y.numel():
        _write(y, _core.max_pool(_read(x), _window(window, shape)))
        _write(taps, _core.cast(_core.winners(_read(x), _window(window, shape)), _read(taps, True).dtype), True)
    return y, taps


def _new_indices(winners: Tensor, window: list[int], x_shape: list[int], channels_last: bool) -> Tensor:
    return _empty(winners, winners.shape, channels_last, torch.int64)


def _indices(winners: Tensor, window: list[int], x_shape: list[int], channels_last: bool) -> Tensor:
    found = _new_indices(winners, window, x_shape, channels_last)
    return (
        _write(found, _core.indices_of_winners(x_shape, _read(winners, True), _window(window, winners.shape)))
        if found.numel()
        else found
    )


def _unpooling(indices: Tensor, numbers: list[int], shape: list[int]) -> Callable[[Expression], Expression]:
    """The numbers are the pool's sizes, strides and paddings.

    PyTorch lets an index name any cell. Windows that reach all are slow, and so only for where that happens.
    """
    places, counts, spatial = _read(indices), indices.shape[2:], shape[2:]
    sizes, strides, pads = (numbers[i * len(counts) : (i + 1) * len(counts)] for i in range(3))
    reach = [max(pair) for pair in zip(counts, spatial, strict=True)]
    for size, stride, before in [
        (sizes, strides, pads),
        ([2 * n - 1 for n in reach], [1] * len(reach), [n - 1 for n in reach]),
    ]:
        axes = list(zip(counts, spatial, size, stride, before, strict=True))
        if not all(
            0 <= first < k and (n - 1) * step - first < extent < n * step + k - first
            for n, extent, k, step, first in axes
        ):
            continue
        after = [max((n - 1) * step + k - first - extent, 0) for n, extent, k, step, first in axes]
        w = _core.Window(size, stride, [], _core.Padding.valid, before, after, False, [])
        if _write(torch.empty_like(indices, dtype=torch.bool), _core.indices_are_taps(places, shape, w)).all():
            return partial(_unpool, places, shape, w)
    raise ValueError(f"max_unpool: an index is not among the {math.prod(spatial)} cells of the output")


def _unpool(indices: Expression, shape: list[int], w: _core.Window, y: Expression) -> Expression:
    return _core.max_unpool(y, indices, shape, w)


def _linear_map(
    taps: Any, kind: str, window: list[int], numbers: list[float], target: list[int]
) -> Callable[[Expression], Expression]:
    if kind == "gather":
        return lambda x: _core.at_winners(x, _read(taps, True), _window(window, target))
    if kind == "mean":
        return lambda x: _core.avg_pool(x, _window(window, target), bool(numbers[0]), _core.Rounding.toward_zero)
    if kind == "sum":
        return lambda x: _core.binary(
            Binary.divide, _core.sum_pool(_core.cast(x, _wide(x)), _window(window, target)), int(numbers[0])
        )
    if kind == "unpool":
        return _unpooling(taps, window, target)
    if kind == "shuffle":
        return lambda x: _core.depth_to_space(x, window, _core.DepthOrder.crd)
    return partial(_resize, _core.Interpolation[kind], bool(numbers[0]), numbers[1:], target[2:])


def _resize(
    method: _core.Interpolation, align_corners: bool, steps: list[float], extents: list[int], x: Expression
) -> Expression:
    """At PyTorch's positions, which it works out from a rounded step."""
    is_linear = method is _core.Interpolation.linear
    pairs = list(zip(x.shape[2:], extents, strict=True))
    steps = steps or [(n - 1) / max(o - 1, 1) * (o > 1) if align_corners else n / o for n, o in pairs]
    # Where the extents stay, or for `nearest` double, PyTorch's gradient and most of its kernels ignore the factor.
    ignoring = (1,) if is_linear else (1, 2) if method is _core.Interpolation.nearest else ()
    steps = [0 if o / n in ignoring else step for step, (n, o) in zip(steps, pairs, strict=True)]
    return _core.resize(x, extents, method, align_corners, steps, x.dtype is not _core.DType.float64 or not is_linear)


def _wide(x: Expression) -> _core.DType:
    return _core.DType.float32 if x.dtype in (_core.DType.float16, _core.DType.bfloat16) else x.dtype


def _new_result(
    x: Tensor,
    taps: Any,
    kind: str,
    window: list[int],
    numbers: list[float],
    source: list[int],
    target: list[int],
    channels_last: bool,
    transposes: bool,
) -> Tensor:
    return _empty(x, source if transposes else target, channels_last)


def _linear(
    x: Tensor,
    taps: Any,
    kind: str,
    window: list[int],
    numbers: list[float],
    source: list[int],
    target: list[int],
    channels_last: bool,
    transposes: bool,
) -> Tensor:
    y = _empty(x, source if transposes else target, channels_last)
    if y.numel() == 0 or (x.numel() == 0 and transposes):
        return y.zero_()
    given = _read(x)
    if given.is_on_gpu and x.dim() in _FORMATS:
        # The GPU's kernels keep the channels where their operand has them.
        x = x.to(memory_format=_FORMATS[x.dim()] if channels_last else torch.contiguous_format)
        given = _read(x)
    if transposes and kind == "gather":
        return _write(y, _core.max_pool_grad_from_winners(source, _read(taps, True), given, _window(window, target)))
    if transposes and kind == "shuffle":
        return _write(y, _core.space_to_depth(given, window, _core.DepthOrder.crd))
    forward = _linear_map(taps, kind, window, numbers, target)

    def in_own_type(e: Expression) -> Expression:
        return _core.cast(forward(e), given.dtype)

    return _write(y, transposed(in_own_type, source, given) if transposes else in_own_type(given))


def _keep_winners(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, window, shape, channels_last = inputs
    ctx.save_for_backward(output[1])
    ctx.set_materialize_grads(False)
    ctx.arguments = ("gather", window, [], x.shape, shape, channels_last, True)


def _to_winners(ctx: Any, dy: Tensor | None, _: Any) -> tuple[Any, ...]:
    return None if dy is None else linear(dy, *ctx.saved_tensors, *ctx.arguments), None, None, None


def _keep_arguments(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.arguments = (*inputs[2:-1], not inputs[-1])


def _transpose(ctx: Any, dy: Tensor) -> tuple[Any, ...]:
    return linear(dy, *ctx.saved_tensors, *ctx.arguments), *[None] * 8


def _register(name: str, kernel: Any, fake: Any, keep: Any = None, backward: Any = None) -> Callable[..., Any]:
    """Gives a function that calls the op. Where nothing watches, it spares the dispatcher, which takes 20 to 50 µs."""
    _library.impl(name, kernel, "CPU")
    _library.impl(name, kernel, "CUDA")
    torch.library.register_fake(f"poolx::{name}", fake, lib=_library)
    if backward is not None:
        torch.library.register_autograd(f"poolx::{name}", backward, setup_context=keep, lib=_library)
    op = getattr(torch.ops.poolx, name).default

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = kernel(*inputs)
        keep(ctx, inputs, output)
        return output

    recorded: Any = type(
        name, (torch.autograd.Function,), {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    )

    def call(x: Tensor, *others: Any) -> Any:
        if torch.compiler.is_compiling() or not _is_plain(x):
            return op(x, *others)
        return recorded.apply(x, *others) if x.requires_grad and torch.is_grad_enabled() else kernel(x, *others)

    return call


def _is_plain(x: Tensor) -> bool:
    """Whether its elements are just what its memory holds, and no mode, trace or transform is active."""
    return (
        type(x) is Tensor
        and (x.is_cpu or x.is_cuda)
        and torch._C._has_storage(x)
        and not (
            x.is_neg()
            or x._is_zerotensor()
            or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
            or torch._C._len_torch_dispatch_stack()
            or torch._C._are_functorch_transforms_active()
        )
    )


max_pool = _register("max_pool", _max_pool, _new_maxima)
max_pool_with_winners = _register(
    "max_pool_with_winners", _max_pool_with_winners, _new_maxima_and_winners, _keep_winners, _to_winners
)
indices = _register("indices", _indices, _new_indices)
linear = _register("linear", _linear, _new_result, _keep_arguments, _transpose)
