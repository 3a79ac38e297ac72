"""The element-wise ops. Nothing is promoted, or broadcast unasked."""

from typing import Any

from . import _core
from ._arrays import type_named
from ._core import Binary, Unary
from ._lazy import PLAIN, PerChannel, apply


def per_channel(values: Any) -> PerChannel:
    """One value for each channel, for an element-wise op whose other operands give the shape and the layout."""
    return PerChannel(values)


def bias_add(x: Any, bias: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """Adds bias[c] to channel c."""
    return apply(lambda a, b: _core.binary(Binary.add, a, b), (x, PerChannel(bias)), layout, out)


def cast(x: Any, dtype: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """x in another type. A float saturates as an integer, and NaN gives 0."""
    return apply(lambda e: _core.cast(e, type_named(dtype)), (x,), layout, out, takes_any_layout=True)


def where(condition: Any, a: Any, b: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """a where the condition holds, and else b."""
    return apply(_core.where, (condition, a, b), layout, out, takes_any_layout=True)


def clamp(x: Any, low: Any, high: Any, *, layout: str = PLAIN, out: Any = None) -> Any:
    """minimum(maximum(x, low), high)"""
    return apply(
        lambda a, b, c: _core.binary(Binary.minimum, _core.binary(Binary.maximum, a, b), c),
        (x, low, high),
        layout,
        out,
        takes_any_layout=True,
    )


class _Function:
    """Of one operand or two."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *operands: Any, layout: str = PLAIN, out: Any = None) -> Any:
        count = 1 if self.__name__ in Unary.__members__ else 2
        if len(operands) != count:
            raise TypeError(f"{self.__name__} takes {count} operands, not {len(operands)}")
        return apply(self._build, operands, layout, out, takes_any_layout=True)

    def _build(self, *x: Any) -> _core.Expression:
        return _core.unary(Unary[self.__name__], *x) if len(x) == 1 else _core.binary(Binary[self.__name__], *x)

    def __repr__(self) -> str:
        return f"<poolx.{self.__name__}>"


relu = _Function("relu")
abs = _Function("abs")
round = _Function("round")
sqrt = _Function("sqrt")
exp = _Function("exp")
log = _Function("log")
tanh = _Function("tanh")
sigmoid = _Function("sigmoid")
silu = _Function("silu")
pow = _Function("pow")
minimum = _Function("minimum")
maximum = _Function("maximum")
equal = _Function("equal")
less = _Function("less")
