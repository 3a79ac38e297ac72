"""Lazy expressions, and the one way by which every op meets them, arrays and Dask's arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _arguments, _arrays, _core
from ._core import Binary, Expression, Layout, Unary

Build = Callable[..., Expression]


class _Unnamed(str):
    """The default layout: "plain", unless a lazy operand has another."""


PLAIN: str = _Unnamed("plain")


class PerChannel(NamedTuple):
    values: Any


class Lazy:
    """An expression that is computed, as one fused whole, by `eval`."""

    # Or NumPy would take it for a scalar.
    __array_ufunc__ = None

    def __init__(self, build: Build, operands: tuple[Any, ...], layout: Layout | None) -> None:
        """With no layout, it is built anew for each one in which it is read: a relabelled array would be slow."""
        self._build = build
        self._operands = operands
        self._layout = layout
        self._built: dict[Layout, Expression] = {}
        first = next(x for x in operands if _is_array(x))
        self._like: Any = first._like if isinstance(first, Lazy) else first
        self._own = self._in(layout or Layout.plain)
        if layout is not None:
            self._layout, self._built = self._own.layout, {self._own.layout: self._own}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._own.shape)

    @property
    def ndim(self) -> int:
        return len(self._own.shape)

    @property
    def dtype(self) -> Any:
        """NumPy's, or the name "bfloat16"."""
        return _arrays.NUMPY_TYPES.get(self._own.dtype, "bfloat16")

    def eval(self, out: Any = None) -> Any:
        return _arrays.evaluate(self._own, self._like, out)

    def explain(self) -> str:
        """For people: how it would be computed."""
        return _core.explain(self._own)

    def _in(self, layout: Layout) -> Expression:
        # In a loop, as a chain may be deeper than Python's stack.
        left = [self]
        while left:
            node = left[-1]
            if layout in node._built:
                left.pop()
            elif node._layout is not None and node._built:
                node._built[layout] = _core.with_layout(node._own, layout)
            elif unbuilt := [x for x in node._operands if isinstance(x, Lazy) and layout not in x._built]:
                left += unbuilt
            else:
                node._built[layout] = _build(node._build, node._operands, layout)
        return self._built[layout]

    def __repr__(self) -> str:
        return f"<poolx.Lazy of {self.dtype}, with the shape {self.shape}>"

    def __bool__(self) -> bool:
        raise TypeError("a lazy expression has no truth value; combine conditions with & and |")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.eval(), dtype)

    def __add__(self, other: Any) -> "Lazy":
        return _operator(Binary.add, self, other)

    def __radd__(self, other: Any) -> "Lazy":
        return _operator(Binary.add, other, self)

    def __sub__(self, other: Any) -> "Lazy":
        return _operator(Binary.subtract, self, other)

    def __rsub__(self, other: Any) -> "Lazy":
        return _operator(Binary.subtract, other, self)

    def __mul__(self, other: Any) -> "Lazy":
        return _operator(Binary.multiply, self, other)

    def __rmul__(self, other: Any) -> "Lazy":
        return _operator(Binary.multiply, other, self)

    def __truediv__(self, other: Any) -> "Lazy":
        return _operator(Binary.divide, self, other)

    def __rtruediv__(self, other: Any) -> "Lazy":
        return _operator(Binary.divide, other, self)

    def __pow__(self, other: Any) -> "Lazy":
        return _operator(Binary.pow, self, other)

    def __rpow__(self, other: Any) -> "Lazy":
        return _operator(Binary.pow, other, self)

    def __lt__(self, other: Any) -> "Lazy":
        return _operator(Binary.less, self, other)

    def __gt__(self, other: Any) -> "Lazy":
        return _operator(Binary.less, other, self)

    def __le__(self, other: Any) -> "Lazy":
        return _operator(Binary.less_equal, self, other)

    def __ge__(self, other: Any) -> "Lazy":
        return _operator(Binary.less_equal, other, self)

    def __eq__(self, other: Any) -> "Lazy":  # type: ignore[override]
        return _operator(Binary.equal, self, other)

    def __ne__(self, other: Any) -> "Lazy":  # type: ignore[override]
        return ~_operator(Binary.equal, self, other)

    def __and__(self, other: Any) -> "Lazy":
        return _operator(Binary.logical_and, self._condition(), other)

    def __or__(self, other: Any) -> "Lazy":
        return _operator(Binary.logical_or, self._condition(), other)

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> "Lazy":
        return self._condition()._mapped(Unary.logical_not)

    def __neg__(self) -> "Lazy":
        return self._mapped(Unary.negate)

    def __abs__(self) -> "Lazy":
        return self._mapped(Unary.abs)

    def _mapped(self, function: Unary) -> "Lazy":
        return Lazy(lambda x: _core.unary(function, x), (self,), self._layout)

    def _condition(self) -> "Lazy":
        if self._own.dtype is not _core.DType.bool:
            raise TypeError("&, | and ~ take conditions, and do not work on bits")
        return self


def lazy(x: Any, *, layout: str = PLAIN) -> Lazy:
    """x, so that ops and operators build one expression on it. Its elements are read by `eval`."""
    if _arrays.is_instance(x, "dask.array", "Array"):
        raise TypeError("a Dask array is lazy already; give it to the ops as it is")
    return Lazy(lambda e: e, (x,), _layout_among((x,), layout))


def apply(build: Build, operands: tuple[Any, ...], layout: str, out: Any, takes_any_layout: bool = False) -> Any:
    """build(*operands), with the arrays among those as expressions: lazily if one is lazy, and else at once."""
    first = operands[0]
    if type(first) is np.ndarray and len(operands) == 1:
        return _arrays.evaluate(build(_arrays.read(first, _arguments.choose(Layout, layout, "layout"))), first, out)
    chosen = _layout_among(operands, layout)
    if any(isinstance(x, Lazy) for x in operands):
        result = Lazy(build, operands, chosen if takes_any_layout else chosen or Layout.plain)
        return result if out is None else result.eval(out)
    arrays = [x for x in operands if _is_array(x)]
    if not arrays:
        raise TypeError("at least one operand must be an array")
    if any(_arrays.is_instance(x, "dask.array", "Array") for x in arrays):
        if len(arrays) > 1 or out is not None:
            raise TypeError("with a Dask array, an op takes no other array, and no out")
        from ._dask import by_chunks

        others = [None if _is_array(x) else x for x in operands]
        name = (chosen or Layout.plain).name
        return by_chunks(
            lambda e: _build(build, tuple(e if x is None else x for x in others), Layout[name]), arrays[0], name
        )
    return _arrays.evaluate(_build(build, operands, chosen or Layout.plain), arrays[0], out)


def _is_array(x: Any) -> bool:
    return not isinstance(x, int | float | np.generic | PerChannel)


def _layout_among(operands: tuple[Any, ...], given: str) -> Layout | None:
    if not isinstance(given, _Unnamed):
        return _arguments.choose(Layout, given, "layout")
    return next((x._layout for x in operands if isinstance(x, Lazy) and x._layout is not None), None)


def _build(build: Build, operands: tuple[Any, ...], layout: Layout) -> Expression:
    def expression(x: Any, role: Layout) -> Expression:
        return x._in(role) if isinstance(x, Lazy) else x if isinstance(x, Expression) else _arrays.read(x, role)

    found = [expression(x, layout) if _is_array(x) else x for x in operands]
    model = next(x for x in found if isinstance(x, Expression))
    for place, x in enumerate(found):
        if isinstance(x, PerChannel):
            found[place] = _core.per_channel(expression(x.values, Layout.plain), model)
        elif not isinstance(x, Expression):
            found[place] = _arguments.number(x)
    return build(*found)


def _operator(function: Binary, a: Any, b: Any) -> Lazy:
    return Lazy(lambda x, y: _core.binary(function, x, y), (a, b), _layout_among((a, b), PLAIN))
