"""The ops that move elements."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arguments import Ints, Padding, amounts, choose, ints, number
from ._lazy import PLAIN, apply


def resize(
    x: Any, extents: Ints, method: str = "nearest", align_corners: bool = False, *, layout: str = PLAIN, out: Any = None
) -> Any:
    """x with these spatial extents, by "nearest", "nearest_exact" or "linear"."""
    return apply(
        lambda e: _core.resize(
            e, ints(extents, "extents"), choose(_core.Interpolation, method, "method"), bool(align_corners), [], False
        ),
        (x,),
        layout,
        out,
    )


def extend(x: Any, padding: Padding, border: str | float, *, layout: str = PLAIN, out: Any = None) -> Any:
    """x, grown by a border: "edge", "reflect", "symmetric", "wrap", or a value."""
    return apply(lambda e: _extend(e, padding, border), (x,), layout, out)


def space_to_depth(x: Any, block: Ints, order: str = "dcr", *, layout: str = PLAIN, out: Any = None) -> Any:
    """Moves each block of cells into the channels."""
    return apply(
        lambda e: _core.space_to_depth(e, ints(block, "block"), choose(_core.DepthOrder, order, "order")),
        (x,),
        layout,
        out,
    )


def depth_to_space(x: Any, block: Ints, order: str = "dcr", *, layout: str = PLAIN, out: Any = None) -> Any:
    """The inverse of `space_to_depth`."""
    return apply(
        lambda e: _core.depth_to_space(e, ints(block, "block"), choose(_core.DepthOrder, order, "order")),
        (x,),
        layout,
        out,
    )


def to_layout(x: Any, new_layout: str, *, layout: str = PLAIN, out: Any = None) -> Any:
    """The same tensor in the other channel layout."""
    return apply(lambda e: _core.to_layout(e, choose(_core.Layout, new_layout, "new_layout")), (x,), layout, out)


def broadcast(x: Any, shape: Sequence[int], *, layout: str = PLAIN, out: Any = None) -> Any:
    """x with each axis of extent 1 repeated."""
    return apply(lambda e: _core.broadcast(e, ints(shape, "shape")), (x,), layout, out, takes_any_layout=True)


def slice(x: Any, origin: Sequence[int], extents: Sequence[int], *, layout: str = PLAIN, out: Any = None) -> Any:
    """One box of x."""
    return apply(
        lambda e: _core.slice(e, ints(origin, "origin"), ints(extents, "extents")),
        (x,),
        layout,
        out,
        takes_any_layout=True,
    )


def channels(x: Any, first: int, count: int, *, layout: str = PLAIN, out: Any = None) -> Any:
    """So many channels from `first` on."""
    return apply(lambda e: _channels(e, first, count), (x,), layout, out)


def concat_channels(*operands: Any, layout: str = PLAIN, out: Any = None) -> Any:
    """The operands' channels in order."""
    if not operands:
        raise TypeError("concat_channels needs at least one operand")
    return apply(lambda *parts: _core.concat_channels(parts), operands, layout, out)


def _extend(x: _core.Expression, padding: Padding, border: str | float) -> _core.Expression:
    if isinstance(border, str):
        return _core.extend(x, *amounts(padding), choose(_core.Border, border, "border"))
    return _core.extend_by_value(x, *amounts(padding), number(border))


def _channels(x: _core.Expression, first: int, count: int) -> _core.Expression:
    if x.layout is _core.Layout.plain:
        raise ValueError("channels: it needs a layout with a channel axis")
    origin, extents = [0] * len(x.shape), x.shape
    axis = 1 if x.layout is _core.Layout.channels_first else -1
    origin[axis], extents[axis] = first, count
    return _core.slice(x, origin, extents)
