"""Interpolation and the shuffles of pixels."""

import math
from typing import Any

import torch
from torch import Tensor

from . import _ops
from ._common import ArgumentError, binned, checked, is_channels_last, linear

# Each mode's method, and the spatial axes that it is for.
METHODS = {
    "nearest": ("nearest", (1, 2, 3)),
    "nearest-exact": ("nearest_exact", (1, 2, 3)),
    "area": ("mean", (1, 2, 3)),
    "linear": ("linear", (1,)),
    "bilinear": ("linear", (2,)),
    "trilinear": ("linear", (3,)),
}


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    if mode not in METHODS or antialias:
        raise ArgumentError(
            f"{'antialias' if antialias else 'the mode ' + mode} is not supported; the modes are {', '.join(METHODS)}"
        )
    method, counts = METHODS[mode]
    x = checked(input, "cuda" if method != "mean" else "cpu" if input.dim() == 5 else None)
    count = x.dim() - 2
    if count not in counts:
        raise ArgumentError(f"the mode {mode} is not for an input of {x.dim()} axes")
    if align_corners is not None and method != "linear":
        raise ArgumentError("align_corners is for the linear modes only")
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        raise ArgumentError("give either size, or scale_factor and perhaps recompute_scale_factor")
    factors = []
    if size is None:
        factors = list(scale_factor) if isinstance(scale_factor, tuple | list) else [scale_factor] * count
        if len(factors) != count:
            raise ArgumentError(
                f"scale_factor has {len(factors)} values but must have one for each of the {count} spatial axes"
            )
        size = [torch.sym_int(extent * float(factor)) for extent, factor in zip(x.shape[2:], factors, strict=True)]
    shape = binned(x, size)
    if 0 in shape[2:] or 0 in x.shape[2:]:
        raise ArgumentError(
            f"the extents of the input, {tuple(x.shape[2:])}, and of the output, {tuple(shape[2:])}, must be at least 1"
        )
    steps = [] if recompute_scale_factor or align_corners else [1 / factor for factor in factors]
    return linear(x, method, [], [float(bool(align_corners)), *steps], shape)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    x, factor = _images(input, upscale_factor), upscale_factor
    if x.size(1) % factor**2 != 0:
        raise ArgumentError(f"a block of {factor**2} cells does not divide the {x.size(1)} channels")
    shape = [x.size(0), x.size(1) // factor**2, x.size(2) * factor, x.size(3) * factor]
    y = linear(x, "shuffle", [factor], [], shape)
    return y if input.dim() == 4 else y.view(*input.shape[:-3], *shape[1:])


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    x, factor = _images(input, downscale_factor), downscale_factor
    if x.size(2) % factor != 0 or x.size(3) % factor != 0:
        raise ArgumentError(f"the block {factor} does not divide the extents {tuple(x.shape[2:])}")
    shape = [x.size(0), x.size(1) * factor**2, x.size(2) // factor, x.size(3) // factor]
    y: Tensor = _ops.linear(x, None, "shuffle", [factor], [], shape, x.shape, is_channels_last(x), True)
    return y if input.dim() == 4 else y.view(*input.shape[:-3], *shape[1:])


def _images(input: Tensor, factor: int) -> Tensor:
    x = checked(input)
    if x.dim() < 3 or factor < 1:
        raise ArgumentError(
            f"the input has {x.dim()} axes and the factor is {factor}, but they must be at least 3 and 1"
        )
    return x if x.dim() == 4 else x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])
