"""Windows, names and numbers as users spell them."""

import enum
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from . import _core

Ints: TypeAlias = int | Sequence[int]
Size: TypeAlias = Ints | np.ndarray
Choice = TypeVar("Choice", bound=enum.Enum)


class Amounts(NamedTuple):
    before: list[int]
    after: list[int]


Padding: TypeAlias = str | Ints | Sequence[tuple[int, int]] | Amounts


def pad(before: Ints, after: Ints | None = None) -> Amounts:
    """So many cells before and after each spatial axis."""
    return Amounts(ints(before, "padding"), ints(before if after is None else after, "padding"))


def ints(given: Any, name: str) -> list[int]:
    try:
        found = [operator.index(n) for n in (given if np.iterable(given) else [given])]
    except TypeError:
        raise TypeError(f"{name} is {given!r} but must be an integer, or one for each axis") from None
    if not found or not -(2**63) <= min(found) <= max(found) < 2**63:
        raise ValueError(f"{name} is {given!r} but must hold at least one integer, each of at most 64 bits")
    return found


def number(given: Any) -> int | float:
    found = given.item() if isinstance(given, np.generic) else given
    if not isinstance(found, int | float):
        raise TypeError(f"{given!r} is neither an array nor a real number")
    return int(found) if isinstance(found, bool) else found


def choose(among: type[Choice], name: Any, argument: str) -> Choice:
    try:
        return among[name]
    except (KeyError, TypeError):
        raise ValueError(f"{argument} is {name!r} but must be one of {', '.join(among.__members__)}") from None


def amounts(padding: Any) -> Amounts:
    if isinstance(padding, Amounts):
        return padding
    return pad(*zip(*padding, strict=True)) if np.ndim(padding) == 2 and len(padding[0]) == 2 else pad(padding)


def window(size: Size, stride: Ints | None, padding: Padding, dilation: Ints, ceil_mode: bool) -> _core.Window:
    try:
        return _known_window(size, stride, padding, dilation, ceil_mode)
    except TypeError:
        # Lists and arrays have no hash. Any other mistake comes again.
        pass
    return _new_window(size, stride, padding, dilation, ceil_mode)


def _new_window(size: Size, stride: Ints | None, padding: Padding, dilation: Ints, ceil_mode: bool) -> _core.Window:
    mask = []
    if isinstance(size, np.ndarray) and (size.dtype == bool or size.ndim > 1):
        if size.size == 0:
            raise ValueError("footprint: the mask is empty: it needs at least one tap")
        mask, size, stride = (size != 0).view(np.uint8).ravel().tolist(), size.shape, 1 if stride is None else stride
    is_named = isinstance(padding, str)
    before, after = ([], []) if is_named else amounts(padding)
    return _core.Window(
        ints(size, "size"),
        [] if stride is None else ints(stride, "stride"),
        ints(dilation, "dilation"),
        choose(_core.Padding, padding if is_named else "valid", "padding"),
        before,
        after,
        bool(ceil_mode),
        mask,
    )


_known_window: Callable[..., _core.Window] = lru_cache(256, typed=True)(_new_window)


def bins(extents: Ints) -> _core.Window:
    return _core.Window.bins(ints(extents, "extents"))
