"""The linear filters. As in SciPy, integers are truncated to the output's type after each axis."""

import numbers
from functools import reduce
from typing import Any

import numpy as np

from .. import _core
from .._core import Binary, DType, Expression
from ._common import (
    ArgumentError,
    Modes,
    Span,
    axes_among,
    converted,
    each,
    holds,
    is_floating,
    run,
    span_along,
    spans_over,
    uses_constant,
    window_of,
    with_borders,
)

Pass = tuple[Span, np.ndarray]


def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    spans = [span for span in spans_over(axes_among(axes, np.ndim(input)), size, origin, mode) if span.size > 1]
    return run(lambda x, kind: _means(x, kind, spans, cval), input, output)


def uniform_filter1d(
    input: Any, size: int, axis: int = -1, output: Any = None, mode: str = "reflect", cval: float = 0.0, origin: int = 0
) -> Any:
    spans = [span_along(axis, np.ndim(input), size, origin, mode)]
    return run(lambda x, kind: _means(x, kind, spans, cval), input, output)


def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    if np.iscomplexobj(weights):
        raise TypeError("complex weights are not supported")
    taps = np.asarray(weights, np.float64)
    if taps.ndim != 1 or taps.size == 0:
        raise ArgumentError(f"weights has the shape {taps.shape} but must be a list of at least one")
    return _correlated(input, [(span_along(axis, np.ndim(input), taps.size, origin, mode), taps)], output, cval)


def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    chosen = axes_among(axes, np.ndim(input))
    lists = (
        each(given, len(chosen), name)
        for given, name in [(sigma, "sigma"), (order, "order"), (radius, "radius"), (mode, "mode")]
    )
    kernels = [
        (axis, _gaussian(s, n, truncate, r), m)
        for axis, s, n, r, m in zip(chosen, *lists, strict=True)
        if not s <= 1e-15
    ]
    return _correlated(input, [(Span(axis, taps.size, 0, m), taps) for axis, taps, m in kernels], output, cval)


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    return correlate1d(input, _gaussian(sigma, order, truncate, radius), axis, output, mode, cval)


def sobel(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: float = 0.0) -> Any:
    return _derivative(input, axis, [1, 2, 1], output, mode, cval)


def prewitt(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: float = 0.0) -> Any:
    return _derivative(input, axis, [1, 1, 1], output, mode, cval)


def _derivative(input: Any, axis: int, smoothing: list[int], output: Any, mode: Modes, cval: float) -> Any:
    spans = spans_over(list(range(np.ndim(input))), 3, 0, mode)
    along = spans.pop(span_along(axis, len(spans), 3, 0, "").axis)
    return _correlated(
        input, [(along, np.array([-1.0, 0, 1])), *((span, np.array(smoothing, float)) for span in spans)], output, cval
    )


def _gaussian(sigma: float, order: int, truncate: float, radius: int | None) -> np.ndarray:
    if not 0 < sigma < np.inf:
        raise ArgumentError(f"sigma is {sigma} but must be positive and finite")
    reach = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if not isinstance(reach, numbers.Integral) or reach < 0 or order < 0:
        raise ArgumentError(f"the radius {reach} and the order {order} must be integers of 0 or more")
    places = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * places**2)
    # The bell's derivatives are the bell times Hermite's polynomials. A correlation takes them mirrored.
    factors = np.polynomial.hermite_e.hermeval(places / sigma, [0] * order + [1]) / sigma**order
    return np.asarray(bell / bell.sum() * factors)


def _real_type(x: Expression, kind: DType) -> DType:
    """float32 where the result has no more digits than that, and the input is exact in it."""
    is_narrow = kind in (DType.float16, DType.float32) and np.can_cast(x.dtype.name, np.float32)
    return DType.float32 if is_narrow else DType.float64


def _means(x: Expression, kind: DType, spans: list[Span], cval: float) -> Expression:
    for group in [spans] if is_floating(kind) else [[span] for span in spans]:
        is_exact = x.dtype is kind and kind is not DType.bool and not is_floating(kind) and holds(kind, cval)
        grown = with_borders(x if is_exact else _core.cast(x, _real_type(x, kind)), group, cval)
        x = converted(_core.avg_pool(grown, window_of(group, len(x.shape)), False, _core.Rounding.toward_zero), kind)
    return x


def _correlated(input: Any, passes: list[Pass], output: Any, cval: float) -> Any:
    def build(x: Expression, kind: DType) -> Expression:
        if is_floating(kind) and (cval == 0 or not uses_constant([span for span, _ in passes])):
            return _summed(_core.cast(x, _real_type(x, kind)), passes, cval)
        for span, taps in passes:
            x = _truncated(x, span, taps, cval, kind)
        return x

    return run(build, input, output)


def _truncated(x: Expression, span: Span, taps: np.ndarray, cval: float, kind: DType) -> Expression:
    """One axis, in the output's type."""
    if is_floating(kind):
        return converted(_summed(_core.cast(x, _real_type(x, kind)), [(span, taps)], cval), kind)
    most = (
        np.inf if is_floating(x.dtype) else max(2 ** (8 * np.dtype(x.dtype.name).itemsize), abs(cval)) * abs(taps).sum()
    )
    if most < 2**53 and float(cval).is_integer() and (taps == np.round(taps)).all():
        sums = _summed(_core.cast(x, DType.float32 if most < 2**24 else DType.float64), [(span, taps)], cval)
    else:
        sums = _summed_in_order(_core.cast(x, DType.float64), span, taps, cval)
    # The narrower cast is the faster.
    return converted(_core.cast(sums, DType.int16) if most < 2**15 else sums, kind)


def _summed(x: Expression, passes: list[Pass], cval: float) -> Expression:
    lists = [[1.0] for _ in x.shape]
    for span, taps in passes:
        lists[span.axis] = taps.tolist()
    spans = [span for span, _ in passes]
    return _core.correlate(with_borders(x, spans, cval), window_of(spans, len(lists)), lists)


def _summed_in_order(x: Expression, span: Span, taps: np.ndarray, cval: float) -> Expression:
    """Truncation shows the last bit of a sum, so this one rounds wherever SciPy's does."""
    grown = with_borders(x, [span], cval)

    def cell(tap: int) -> Expression:
        return _core.slice(grown, [tap if axis == span.axis else 0 for axis in range(len(x.shape))], x.shape)

    last = span.size - 1
    outer, mirrored = taps[: last // 2], taps[::-1][: last // 2]
    signs = [sign for sign in (1, -1) if last % 2 == 0 and (abs(outer - sign * mirrored) <= np.finfo(float).eps).all()]
    if signs:
        pairing = Binary.add if signs[0] == 1 else Binary.subtract
        pairs = [(_core.binary(pairing, cell(tap), cell(last - tap)), taps[tap]) for tap in range(last // 2)]
        factors = [(cell(last // 2), taps[last // 2]), *pairs]
    else:
        factors = [(cell(tap), taps[tap]) for tap in [last, *range(last)]]
    terms = (_core.binary(Binary.multiply, values, float(weight)) for values, weight in factors)
    return reduce(lambda total, term: _core.binary(Binary.add, total, term), terms)
