"""An op on a Dask array. Each chunk of the result reads just its input region."""

import bisect
import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from . import _arrays, _core

Build = Callable[[_core.Expression], _core.Expression]


def by_chunks(build: Build, x: Any, layout: str) -> Any:
    if any(np.isnan(extent) for extent in x.shape):
        raise ValueError("the Dask array's chunks have unknown sizes; call compute_chunk_sizes")
    whole = build(_core.placeholder(_arrays.type_named(x.dtype), x.shape, _core.Layout[layout]))
    dtype = _arrays.empty([0], whole.dtype, None).dtype
    if 0 in whole.shape:
        return dask.array.empty(tuple(whole.shape), dtype=dtype)
    starts = [[0, *itertools.accumulate(sizes)] for sizes in x.chunks]
    # Where it can, a chunk of the result lies over one of the input.
    roles = list(range(x.ndim))
    if whole.layout.name != layout:
        roles = [0, *roles[2:], 1] if layout == "channels_first" else [0, roles[-1], *roles[1:-1]]
    borders = [
        sorted({0, extent} | {start * extent // max(x.shape[role], 1) for start in starts[role]})
        for role, extent in zip(roles, whole.shape, strict=True)
    ]
    name = "poolx-" + tokenize(x, build, layout)
    tasks: dict[Any, Any] = {}
    for index in itertools.product(*(range(len(along) - 1) for along in borders)):
        origin = [along[i] for along, i in zip(borders, index, strict=True)]
        extents = [along[i + 1] - along[i] for along, i in zip(borders, index, strict=True)]
        read = _core.input_region(whole, origin, extents)
        first, held = ([numbers[roles.index(axis)] for axis in range(x.ndim)] for numbers in read)
        pieces = [_pieces(*each) for each in zip(starts, first, held, strict=True)]
        task = partial(_evaluate, build, layout, x.shape, x.dtype, first, origin, extents)
        tasks[name, *index] = (task, _nested(x.name, pieces, (), ()) if 0 not in held else None)
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[x])
    chunks = tuple(tuple(b - a for a, b in itertools.pairwise(along)) for along in borders)
    return dask.array.Array(graph, name, chunks, meta=np.empty((0,) * x.ndim, dtype))


def _pieces(starts: list[int], first: int, count: int) -> list[tuple[int, slice]]:
    """Along one axis, the chunks that a stretch meets, and its part of each."""
    chunks = range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, first + count))
    return [(i, slice(max(first - starts[i], 0), first + count - starts[i])) for i in chunks]


def _nested(name: str, pieces: list[list[tuple[int, slice]]], index: tuple[int, ...], part: tuple[slice, ...]) -> Any:
    if not pieces:
        return (operator.getitem, (name, *index), part)
    return [_nested(name, pieces[1:], (*index, i), (*part, own)) for i, own in pieces[0]]


def _ordered_as_whole(tile: np.ndarray, first: list[int], shape: Any, layout: str) -> tuple[np.ndarray, list[int]]:
    """The order of a sum follows that of the strides. With channels last, an axis of extent 1 would lose its place in
    that, so it gets a second cell, which nothing reads."""
    first = list(first)
    for axis in range(1, tile.ndim if layout == "channels_last" else 0):
        if tile.shape[axis] == 1 < shape[axis]:
            tile = tile.repeat(2, axis)
            first[axis] = min(first[axis], shape[axis] - 2)
    return np.ascontiguousarray(tile), first


def _evaluate(
    build: Build,
    layout: str,
    shape: Any,
    dtype: Any,
    first: list[int],
    origin: list[int],
    extents: list[int],
    blocks: Any,
) -> Any:
    tile = np.empty((0,) * len(shape), dtype)
    if blocks is not None:
        tile, first = _ordered_as_whole(np.block(blocks), first, shape, layout)
    x = _core.placed(_arrays.read(tile, _core.Layout[layout]), first, shape)
    return _arrays.evaluate(_core.slice(build(x), origin, extents), None)
