"""The filters that choose one of a window's values: extremes, ranks and flat morphology."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._core import DType, Expression
from ._common import (
    ArgumentError,
    Modes,
    Span,
    axes_among,
    converted,
    each,
    run,
    span_along,
    spans_over,
    window_of,
    with_borders,
)

Pool = Callable[[Expression, _core.Window], Expression]


class _Neighbourhood:
    """A size or a footprint, on some axes."""

    def __init__(
        self, rank: int, size: Any, footprint: Any, mode: Modes, origin: Any, axes: Any, is_separable: bool
    ) -> None:
        chosen = axes_among(axes, rank)
        if size is None and footprint is None:
            raise ArgumentError("give a size or a footprint")
        if size is not None and footprint is not None:
            warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=4)
        self.mask = None if footprint is None else np.asarray(footprint, bool)
        if self.mask is not None and not self.mask.any():
            raise ArgumentError("the footprint is empty: it needs at least one tap")
        if self.mask is not None and self.mask.ndim != len(chosen):
            raise ArgumentError(f"the footprint has {self.mask.ndim} axes but must have {len(chosen)}")
        sizes = each(size, len(chosen), "size") if self.mask is None else list(self.mask.shape)
        if is_separable and (self.mask is None or self.mask.all()):
            self.spans = [span for span in spans_over(chosen, sizes, origin, mode) if span.size > 1]
            return
        if not isinstance(mode, str):
            raise ArgumentError("a sequence of modes is only for the minimum or the maximum of a box")
        # As in SciPy, a footprint's axes are in the array's order, whatever that of `axes` is.
        self.spans = spans_over(chosen, [sizes[sorted(chosen).index(axis)] for axis in chosen], origin, mode)

    @property
    def count(self) -> int:
        return int(np.prod([span.size for span in self.spans]) if self.mask is None else self.mask.sum())

    def pooled(self, pool: Pool, x: Expression, cval: float, is_mirrored: bool = False) -> Expression:
        spans, mask = self.spans, self.mask
        if is_mirrored:
            spans = [Span(axis, size, size % 2 - 1 - origin, mode) for axis, size, origin, mode in spans]
            mask = None if mask is None else np.flip(mask)
        return pool(with_borders(x, spans, cval), window_of(spans, len(x.shape), mask))


def maximum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, footprint, mode, origin, axes, True)
    return run(lambda x, _: near.pooled(_core.max_pool, x, cval), input, output)


def maximum_filter1d(
    input: Any, size: int, axis: int = -1, output: Any = None, mode: str = "reflect", cval: float = 0.0, origin: int = 0
) -> Any:
    spans = [span_along(axis, np.ndim(input), size, origin, mode)]
    return run(lambda x, _: _core.max_pool(with_borders(x, spans, cval), window_of(spans, len(x.shape))), input, output)


def minimum_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, footprint, mode, origin, axes, True)
    return run(lambda x, _: near.pooled(_core.min_pool, x, cval), input, output)


def minimum_filter1d(
    input: Any, size: int, axis: int = -1, output: Any = None, mode: str = "reflect", cval: float = 0.0, origin: int = 0
) -> Any:
    spans = [span_along(axis, np.ndim(input), size, origin, mode)]
    return run(lambda x, _: _core.min_pool(with_borders(x, spans, cval), window_of(spans, len(x.shape))), input, output)


def rank_filter(
    input: Any,
    rank: int,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, footprint, mode, origin, axes, False)
    return _ranked(input, near, operator.index(rank) + (near.count if rank < 0 else 0), output, cval)


def median_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, footprint, mode, origin, axes, False)
    return _ranked(input, near, near.count // 2, output, cval)


def percentile_filter(
    input: Any,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    if not -100 <= percentile <= 100:
        raise ArgumentError(f"percentile is {percentile} but must lie in [-100, 100]")
    near = _Neighbourhood(np.ndim(input), size, footprint, mode, origin, axes, False)
    share = percentile + 100 if percentile < 0 else percentile
    return _ranked(input, near, min(int(near.count * share / 100), near.count - 1), output, cval)


def grey_erosion(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, _flat(footprint, structure), mode, origin, axes, True)
    return _morphed(input, near, [False], output, cval)


def grey_dilation(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, _flat(footprint, structure), mode, origin, axes, True)
    return _morphed(input, near, [True], output, cval)


def grey_opening(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, _flat(footprint, structure), mode, origin, axes, True)
    return _morphed(input, near, [False, True], output, cval)


def grey_closing(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    near = _Neighbourhood(np.ndim(input), size, _flat(footprint, structure), mode, origin, axes, True)
    return _morphed(input, near, [True, False], output, cval)


def _ranked(input: Any, near: _Neighbourhood, rank: int, output: Any, cval: float) -> Any:
    if not 0 <= rank < near.count:
        raise ArgumentError(f"the rank {rank} is not among the footprint's {near.count} taps")

    def quantile(x: Expression, w: _core.Window) -> Expression:
        return _core.quantile_pool(x, w, rank / (near.count - 1), _core.QuantileMethod.nearest)

    pool = _core.min_pool if rank == 0 else _core.max_pool if rank == near.count - 1 else quantile
    return run(lambda x, _: near.pooled(pool, x, cval), input, output)


def _flat(footprint: Any, structure: Any) -> Any:
    if structure is None:
        return footprint
    if np.any(structure):
        raise ArgumentError("structure is not supported unless it is flat: all 0")
    return np.ones(np.shape(structure), bool) if footprint is None else footprint


def _morphed(input: Any, near: _Neighbourhood, dilations: list[bool], output: Any, cval: float) -> Any:
    def build(x: Expression, _: DType) -> Expression:
        kind = x.dtype
        for dilates in dilations:
            x = near.pooled(_core.max_pool if dilates else _core.min_pool, converted(x, kind), cval, dilates)
        return x

    return run(build, input, output)
