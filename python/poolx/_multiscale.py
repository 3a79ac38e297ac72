"""Pyramids of arrays."""

import math
from functools import partial
from typing import Any

import numpy as np

from . import _core
from ._arguments import Ints, ints, window
from ._lazy import apply

_METHODS = ("mean", "max", "min", "mode", "median")


def multiscale(x: Any, factor: Ints, method: str, levels: int | None = None) -> list[Any]:
    """x, and then each level with extents smaller by the factor, rounded up. A factor of 1 leaves its axis alone.

    `levels` counts x too. Without it they go on until nothing is left to pool. A mean is that of x's cells beneath it;
    a mode or a median is that of the level before. All but the mode and the median skip NaN.
    """
    if method not in _METHODS:
        raise ValueError(f"method is {method!r} but must be one of {', '.join(_METHODS)}")
    x = x if hasattr(x, "shape") else np.asarray(x)
    factors = ints(factor, "factor")
    factors *= len(x.shape) if len(factors) == 1 else 1
    if len(factors) != len(x.shape) or min(factors, default=0) < 1 or max(factors) < 2:
        raise ValueError(
            f"factor is {factor!r} but must be 1 or more for each of the {len(x.shape)} axes, and over 1 for some"
        )
    if levels is not None and levels < 1:
        raise ValueError(f"levels is {levels} but must be at least 1")
    pyramid = [x]
    while (
        len(pyramid) != levels
        and math.prod(x.shape) > 0
        and any(min(pair) > 1 for pair in zip(factors, pyramid[-1].shape, strict=True))
    ):
        # A mean of means would be rounded twice, and would overrate the cells at a border.
        source, size = (
            (x, [min(f ** len(pyramid), n) for f, n in zip(factors, x.shape, strict=True)])
            if method == "mean"
            else (pyramid[-1], factors)
        )
        pyramid.append(apply(partial(_pool, size, method), (source,), "plain", None))
    return pyramid


def _pool(size: list[int], method: str, x: _core.Expression) -> _core.Expression:
    blocks = window(size, None, "valid", 1, True)
    if method == "mode":
        return _core.mode_pool(x, blocks, None, _core.Ties.first)
    pools = {
        "mean": _core.nan_avg_pool,
        "max": _core.nan_max_pool,
        "min": _core.nan_min_pool,
        "median": _core.median_pool,
    }
    return pools[method](x, blocks)
