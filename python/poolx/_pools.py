"""The ops on windows. Each does what the C++ op of its name does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import Ints, Padding, Size, bins, choose, number, window
from ._lazy import PLAIN, apply

Weights = Sequence[float] | Sequence[Sequence[float]] | np.ndarray


def max_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The maximum of each window; NaN if it holds one. `size` may be a footprint: an array of bool."""
    return apply(lambda e: _core.max_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def min_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The minimum of each window; NaN if it holds one."""
    return apply(lambda e: _core.min_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def avg_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    count_padding: bool = False,
    rounding: str = "nearest_even",
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The mean of the taps inside the input. That of integers is exact, and then rounded."""
    return apply(
        lambda e: _core.avg_pool(
            e,
            window(size, stride, padding, dilation, ceil_mode),
            bool(count_padding),
            choose(_core.Rounding, rounding, "rounding"),
        ),
        (x,),
        layout,
        out,
    )


def sum_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The sum of each window. Integers give 64 bits."""
    return apply(lambda e: _core.sum_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def argmax_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """Each maximum's row-major position among the spatial axes."""
    return apply(lambda e: _argmax(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def nan_max_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The maximum of the values that are not NaN."""
    return apply(lambda e: _core.nan_max_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def nan_min_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The minimum of the values that are not NaN."""
    return apply(lambda e: _core.nan_min_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def nan_avg_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The mean of the values that are not NaN."""
    return apply(lambda e: _core.nan_avg_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def lp_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    p: float = 2,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """(sum of abs(x)^p)^(1/p)."""
    return apply(lambda e: _core.lp_pool(e, window(size, stride, padding, dilation, ceil_mode), p), (x,), layout, out)


def var_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    ddof: int = 0,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The squared deviations from each window's mean, over count - ddof."""
    return apply(
        lambda e: _core.var_pool(e, window(size, stride, padding, dilation, ceil_mode), ddof), (x,), layout, out
    )


def std_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    ddof: int = 0,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The square root of `var_pool`."""
    return apply(
        lambda e: _core.std_pool(e, window(size, stride, padding, dilation, ceil_mode), ddof), (x,), layout, out
    )


def mode_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    ignore: float | None = None,
    ties: str = "smallest",
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The most frequent value. `ignore` comes out only where a window holds nothing else."""
    return apply(
        lambda e: _core.mode_pool(
            e,
            window(size, stride, padding, dilation, ceil_mode),
            None if ignore is None else number(ignore),
            choose(_core.Ties, ties, "ties"),
        ),
        (x,),
        layout,
        out,
    )


def median_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The lower median; NaN if the window holds one."""
    return apply(lambda e: _core.median_pool(e, window(size, stride, padding, dilation, ceil_mode)), (x,), layout, out)


def quantile_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    q: float,
    method: str = "nearest",
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """numpy.quantile of each window's taps."""
    return apply(
        lambda e: _core.quantile_pool(
            e, window(size, stride, padding, dilation, ceil_mode), q, choose(_core.QuantileMethod, method, "method")
        ),
        (x,),
        layout,
        out,
    )


def weighted_avg_pool(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    weights: Weights,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The mean by one list of weights for all axes, or one for each. A tap's weight is their product."""
    return apply(
        lambda e: _core.weighted_avg_pool(e, window(size, stride, padding, dilation, ceil_mode), _lists(weights)),
        (x,),
        layout,
        out,
    )


def correlate(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    weights: Weights,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The same without the division. The weights may be negative."""
    return apply(
        lambda e: _core.correlate(e, window(size, stride, padding, dilation, ceil_mode), _lists(weights)),
        (x,),
        layout,
        out,
    )


def adaptive_max_pool(x: Any, extents: Ints, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The maxima of bins that give these spatial extents."""
    return apply(lambda e: _core.max_pool(e, bins(extents)), (x,), layout, out)


def adaptive_avg_pool(x: Any, extents: Ints, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The means of bins that give these spatial extents."""
    return apply(lambda e: _core.avg_pool(e, bins(extents), False, _core.Rounding.nearest_even), (x,), layout, out)


def global_max_pool(x: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The maximum over the spatial axes, which keep an extent of 1."""
    return apply(lambda e: _core.max_pool(e, bins(1)), (x,), layout, out)


def global_avg_pool(x: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The mean over the spatial axes, which keep an extent of 1."""
    return apply(lambda e: _core.avg_pool(e, bins(1), False, _core.Rounding.nearest_even), (x,), layout, out)


def global_sum_pool(x: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The sum over the spatial axes, which keep an extent of 1."""
    return apply(lambda e: _core.sum_pool(e, bins(1)), (x,), layout, out)


def channel_max_pool(x: Any, size: int | None = None, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The maximum over groups of adjacent channels, or over all."""
    return apply(lambda e: _core.channel_pool(e, _core.Reduction.max, size), (x,), layout, out)


def channel_avg_pool(x: Any, size: int | None = None, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The mean over groups of adjacent channels, or over all."""
    return apply(lambda e: _core.channel_pool(e, _core.Reduction.mean, size), (x,), layout, out)


def channel_sum_pool(x: Any, size: int | None = None, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The sum over groups of adjacent channels, or over all."""
    return apply(lambda e: _core.channel_pool(e, _core.Reduction.sum, size), (x,), layout, out)


def max_unpool(
    y: Any,
    indices: Any,
    x_shape: Sequence[int],
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """y at `argmax_pool`'s indices, and zero elsewhere."""
    return apply(
        lambda a, b: _core.max_unpool(a, b, x_shape, window(size, stride, padding, dilation, ceil_mode)),
        (y, indices),
        layout,
        out,
    )


def _argmax(x: _core.Expression, w: _core.Window) -> _core.Expression:
    return _core.indices_of_winners(x.shape, _core.winners(x, w), w)


def _lists(weights: Any) -> list[list[float]]:
    return [
        [float(weight) for weight in each] for each in (weights if len(weights) and np.ndim(weights[0]) else [weights])
    ]
