"""PyTorch, through ATen's calls that take their outputs."""

import os
from typing import Any

import torch
from rows import Routes, Row

torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def tensor(row: Row, spatial: list[int]) -> torch.Tensor:
    """Channels first in name, and in memory as the row says. A signal becomes an image of one row."""
    values = torch.from_numpy(row.random(row.shape(spatial if len(spatial) > 1 else [1, *spatial])))
    values = values.bfloat16() if row.dtype == "bf16" else values
    return values.movedim(-1, 1) if row.last else values


def pooling(row: Row, x: torch.Tensor) -> Routes:
    rank = x.dim() - 2
    unit = [1] * (rank - len(row.spatial))
    # Ceil mode gives the extra padding that `same` puts after an axis.
    uneven = any(before != after for before, after in row.pads)
    window = (unit + row.window, unit + row.stride, [0] * len(unit) + [before for before, _ in row.pads])
    y = tensor(row, row.pooled)
    dy = y.clone()
    dx = torch.empty_like(x)
    if "avg" in row.op:
        mean: tuple[Any, ...] = (*window, uneven, False, None)
        if row.op == "avg_grad":
            backward = getattr(torch.ops.aten, f"avg_pool{rank}d_backward").grad_input
            yield lambda: backward(dy, x, *mean, grad_input=dx)
        else:
            yield lambda: getattr(torch.ops.aten, f"avg_pool{rank}d").out(x, *mean, out=y)
        return
    indices = torch.empty_like(y, dtype=torch.int64)
    maximum: tuple[Any, ...] = (*window, [1] * rank, uneven)
    forward = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices").out
    if row.op == "max_train":
        backward = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices_backward").grad_input
        yield lambda: backward(dy, x, *maximum, forward(x, *maximum, out=y, indices=indices)[1], grad_input=dx)
    elif row.op == "max_grad_grad":
        yield lambda: dx.flatten(2).gather(2, forward(x, *maximum, out=y, indices=indices)[1].flatten(2))
    else:
        yield lambda: forward(x, *maximum, out=y, indices=indices)
        if unit and not row.last:
            yield lambda: torch.max_pool1d(x[:, :, 0], row.window, row.stride, window[2][1:])


def routes(row: Row) -> Routes:
    if row.op == "mode":
        return
    x = tensor(row, row.spatial)
    spatial = list(range(2, x.dim()))
    bias = torch.rand(row.channels, *[1] * len(spatial))
    if row.op == "bias_add":
        y = torch.empty_like(x)
        yield lambda: torch.add(x, bias, out=y)
    elif row.op == "bias_grad":
        yield lambda: x.sum([0, *spatial])
    elif row.op == "space_to_depth":
        (height, width), (down, across) = row.spatial, row.window
        blocks = x.unflatten(3, (width // across, across)).unflatten(2, (height // down, down))
        moved = blocks.permute(0, 2, 4, 3, 5, 1) if row.last else blocks.permute(0, 3, 5, 1, 2, 4)
        y = moved.contiguous()
        yield lambda: y.copy_(moved)
    elif row.op.startswith("bias_relu"):
        activated = torch.empty_like(x)
        pool = next(pooling(row, activated))
        yield lambda: (torch.add(x, bias, out=activated).relu_(), pool())
    elif row.op.startswith(("global", "adaptive")):
        kind = row.op.split("_")[1]
        yield lambda: getattr(torch.nn.functional, f"adaptive_{kind}_pool2d")(x, row.window or 1)
        if not row.window:
            yield lambda: x.mean(spatial) if kind == "avg" else x.amax(spatial)
    elif row.op == "l2":
        yield lambda: torch.nn.functional.lp_pool2d(x, 2, (row.window[0], row.window[1]), row.stride[0])
    else:
        yield from pooling(row, x)
