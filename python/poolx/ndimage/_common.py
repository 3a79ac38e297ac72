"""What SciPy's filters share: per-axis arguments, borders and outputs."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .._core import DType, Expression

# None is a constant.
_BORDERS = {
    "reflect": _core.Border.symmetric,
    "grid-mirror": _core.Border.symmetric,
    "mirror": _core.Border.reflect,
    "nearest": _core.Border.edge,
    "wrap": _core.Border.wrap,
    "grid-wrap": _core.Border.wrap,
    "constant": None,
    "grid-constant": None,
}
Modes = str | Sequence[str]


class ArgumentError(ValueError, RuntimeError):
    """SciPy raises one or the other."""


class Span(NamedTuple):
    """A window along one axis."""

    axis: int
    size: int
    origin: int
    mode: str


def run(build: Callable[[Expression, DType], Expression], input: Any, output: Any) -> Any:
    """Evaluates build(the input, the output's type) into `output`: an array, a type or None."""
    x = np.asarray(input)
    if isinstance(output, np.ndarray):
        if output.shape != x.shape:
            raise ArgumentError(f"output has the shape {output.shape} but must have {x.shape}")
        result = output
    else:
        result = np.empty_like(x, x.dtype.name if output is None else output, "K" if 0 not in x.strides else "C")
    kind = _arrays.type_named(result.dtype)
    # An empty array has no border, but its arguments are checked all the same.
    cells = np.atleast_1d(x) if x.size else np.zeros([max(n, 1) for n in x.shape], x.dtype)
    e = converted(build(_arrays.read(cells, _core.Layout.plain), kind), kind)
    if x.size and np.may_share_memory(x, result):
        result[...] = _arrays.evaluate(e, result).reshape(x.shape)
    elif x.size:
        _arrays.evaluate(e, None, np.atleast_1d(result))
    return result


def is_floating(kind: DType) -> bool:
    return kind.value >= DType.float16.value


def converted(x: Expression, kind: DType) -> Expression:
    """As C converts on x86: a number is truncated, and then wraps."""
    if not is_floating(x.dtype) or is_floating(kind):
        return _core.cast(x, kind)
    wrapped = _core.cast(_core.cast(x, DType.int64), kind)
    if kind is DType.uint64:
        return _core.where(_core.binary(_core.Binary.less, x, 0), wrapped, _core.cast(x, kind))
    return wrapped


def axes_among(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    try:
        found = [normalize_axis_index(operator.index(axis), rank) for axis in (axes if np.ndim(axes) else [axes])]
    except TypeError:
        problem = TypeError if np.ndim(axes) else ValueError
        raise problem(f"axes is {axes!r} but must be an integer, a list of them, or None") from None
    if len(set(found)) < len(found):
        raise ValueError(f"axes is {axes!r} but must name each axis once")
    return found


def each(given: Any, count: int, name: str) -> list[Any]:
    """One value for each of so many axes."""
    found = list(given) if np.iterable(given) and not isinstance(given, str) else [given] * count
    if len(found) != count:
        raise ArgumentError(f"{name} has {len(found)} values but must have one, or one for each of the {count} axes")
    return found


def spans_over(axes: list[int], size: Any, origin: Any, mode: Modes) -> list[Span]:
    lists = (each(given, len(axes), name) for given, name in [(size, "size"), (origin, "origin"), (mode, "mode")])
    return [Span(axis, operator.index(n), operator.index(o), m) for axis, n, o, m in zip(axes, *lists, strict=True)]


def span_along(axis: int, rank: int, size: int, origin: int, mode: str) -> Span:
    if not isinstance(mode, str):
        raise ArgumentError(f"mode is {mode!r} but must be one name")
    return Span(normalize_axis_index(axis, rank), operator.index(size), operator.index(origin), mode)


def uses_constant(spans: Sequence[Span]) -> bool:
    return any(_BORDERS.get(span.mode, True) is None for span in spans)


def with_borders(x: Expression, spans: Sequence[Span], cval: float) -> Expression:
    """x, grown so that each cell has a whole window. It becomes float64 if it cannot hold cval."""
    before, after = [0] * len(x.shape), [0] * len(x.shape)
    for place, span in enumerate(spans):
        if span.mode not in _BORDERS:
            raise ArgumentError(f"mode is {span.mode!r} but must be one of {', '.join(_BORDERS)}")
        if span.size < 1:
            raise ArgumentError(f"size is {span.size} but must be at least 1")
        before[span.axis] = span.size // 2 + span.origin
        after[span.axis] = span.size - 1 - before[span.axis]
        if min(before[span.axis], after[span.axis]) < 0:
            raise ArgumentError(f"invalid origin: {span.origin} lies outside a window of size {span.size}")
        if place + 1 < len(spans) and spans[place + 1].mode == span.mode:
            continue
        if (border := _BORDERS[span.mode]) is not None:
            x = _core.extend(x, before, after, border)
        elif holds(x.dtype, cval):
            x = _core.extend_by_value(x, before, after, float(cval) if is_floating(x.dtype) else int(cval))
        else:
            x = _core.extend_by_value(_core.cast(x, DType.float64), before, after, float(cval))
        before, after = [0] * len(x.shape), [0] * len(x.shape)
    return x


def holds(kind: DType, value: float) -> bool:
    if is_floating(kind):
        return not np.isfinite(value) or abs(value) <= float(np.finfo(kind.name).max)
    low, high = (0, 1) if kind is DType.bool else (np.iinfo(kind.name).min, np.iinfo(kind.name).max)
    return low <= value <= high and value == int(value)


def window_of(spans: Sequence[Span], rank: int, mask: np.ndarray | None = None) -> _core.Window:
    size = [1] * rank
    for span in spans:
        size[span.axis] = span.size
    taps = [] if mask is None or mask.all() else mask.astype(np.uint8).ravel().tolist()
    return _core.Window(size, [1], [], _core.Padding.valid, [], [], False, taps)
