"""Gradients: of lazy expressions, and of single pools."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._arguments import Ints, Padding, Size, window
from ._core import Expression
from ._lazy import PLAIN, Lazy, apply, lazy


def variable(x: Any, *, layout: str = PLAIN) -> Lazy:
    """Marks x as an operand to differentiate by."""
    marked: Lazy = apply(_core.variable, (lazy(x, layout=layout),), PLAIN, None)
    return marked


def grad(y: Lazy, v: Lazy, dy: Any) -> Lazy:
    """The gradient of y by the variable v, lazily. dy may be a scalar."""
    if not (isinstance(y, Lazy) and isinstance(v, Lazy)):
        raise TypeError("grad takes a lazy y, and a v that comes from variable(x)")
    found: Lazy = apply(lambda e, given: _core.grad(e, v._own, _like(e, given)), (y, dy), PLAIN, None)
    return found


def transposed(linear: Callable[[Expression], Expression], x_shape: Sequence[int], dy: Expression) -> Expression:
    """The gradient of a linear op, which needs no x."""
    v = _core.variable(_core.constant(0, dy.dtype, x_shape, dy.layout, dy))
    return _core.grad(linear(v), v, dy)


def max_pool_grad(
    x: Any,
    dy: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    all_ties: float | None = None,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """Each dy goes to its window's winner; with a tolerance as `all_ties`, to all that tie with it."""
    return apply(
        lambda a, b: _to_maxima(a, b, window(size, stride, padding, dilation, ceil_mode), all_ties),
        (x, dy),
        layout,
        out,
    )


def max_pool_grad_grad(
    x: Any,
    v: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The element of v at each window's winner."""
    return apply(lambda a, b: _at_maxima(a, b, window(size, stride, padding, dilation, ceil_mode)), (x, v), layout, out)


def avg_pool_grad(
    x_shape: Sequence[int],
    dy: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    count_padding: bool = False,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The transpose of `avg_pool`."""
    return apply(
        lambda e: transposed(
            lambda v: _core.avg_pool(
                v, window(size, stride, padding, dilation, ceil_mode), bool(count_padding), _core.Rounding.nearest_even
            ),
            x_shape,
            e,
        ),
        (dy,),
        layout,
        out,
    )


def sum_pool_grad(
    x_shape: Sequence[int],
    dy: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """The transpose of `sum_pool`."""
    return apply(
        lambda e: transposed(
            lambda v: _core.sum_pool(v, window(size, stride, padding, dilation, ceil_mode)), x_shape, e
        ),
        (dy,),
        layout,
        out,
    )


def max_pool_grad_from_winners(
    x_shape: Sequence[int],
    winners: Any,
    dy: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
    out: Any = None,
) -> Any:
    """As `max_pool_grad`, from what `max_pool_with_winners` gave."""
    return apply(
        lambda a, b: _core.max_pool_grad_from_winners(
            x_shape, a, b, window(size, stride, padding, dilation, ceil_mode)
        ),
        (winners, dy),
        layout,
        out,
    )


def max_pool_with_winners(
    x: Any,
    size: Size,
    stride: Ints | None = None,
    padding: Padding = "valid",
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    layout: str = PLAIN,
) -> tuple[Any, Any]:
    """The maxima, and each winner's tap number."""
    arguments = (size, stride, padding, dilation, ceil_mode)
    return (
        apply(lambda e: _core.max_pool(e, window(*arguments)), (x,), layout, None),
        apply(lambda e: _core.winners(e, window(*arguments)), (x,), layout, None),
    )


def bias_add_grad(dy: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The sum over every axis but the channel."""
    return apply(lambda e: _sums_of_channels(e), (dy,), layout, out)


def _like(model: Expression, x: Expression | float) -> Expression:
    return x if isinstance(x, Expression) else _core.constant(x, model.dtype, model.shape, model.layout, model)


def _to_maxima(x: Expression, dy: Expression | float, w: _core.Window, tolerance: float | None) -> Expression:
    dy = _like(_core.max_pool(x, w), dy)
    if tolerance is not None:
        return _core.max_pool_grad_to_ties(x, dy, w, tolerance)
    return _core.max_pool_grad_from_winners(x.shape, _core.winners(x, w), dy, w)


def _at_maxima(x: Expression, v: Expression, w: _core.Window) -> Expression:
    if v.shape != x.shape:
        raise ValueError(f"max_pool_grad_grad: v has the shape {tuple(v.shape)} but must have {tuple(x.shape)}")
    return _core.at_winners(v, _core.winners(x, w), w)


def _sums_of_channels(dy: Expression) -> Expression:
    channels = dy.shape[1 if dy.layout is _core.Layout.channels_first else -1]
    bias = _core.variable(_core.constant(0, dy.dtype, [channels], _core.Layout.plain, dy))
    return _core.grad(_core.per_channel(bias, dy), bias, dy)
