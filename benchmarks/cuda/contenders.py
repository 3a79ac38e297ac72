"""One row of workloads.tsv, as poolx, PyTorch and cuDNN each run it, on the same tensors."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from problems import Geometry

Run = Callable[[], torch.Tensor]
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "u8": torch.uint8}


@dataclass
class Problem(Geometry):
    """A row with its tensors."""

    device: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.x = self.random(self.shape)
        shapes = {"max_train": self.pooled, "avg_grad": self.pooled, "max_grad_grad": self.shape}
        self.second = self.random(shapes.get(self.op, [1, self.shape[1]] + [1] * len(self.size)))

    def empty(self, shape: list[int], dtype: torch.dtype | None = None) -> torch.Tensor:
        order = [shape[0], *shape[2:], shape[1]] if self.last else shape
        tensor = torch.empty(order, dtype=dtype or DTYPES[self.dtype], device=self.device)
        return tensor.movedim(-1, 1) if self.last else tensor

    def random(self, shape: list[int]) -> torch.Tensor:
        return self.empty(shape).random_(0, 256) if self.dtype == "u8" else self.empty(shape).normal_()


def poolx(p: Problem, library: Path) -> Run:
    entry = ctypes.CDLL(str(library)).poolx_run
    entry.restype = ctypes.c_char_p
    tensors = [p.x, p.second, p.empty(p.result_shape()), p.empty(p.pooled), p.empty(p.pooled, torch.uint8)]
    call = p.call(tensor.data_ptr() for tensor in tensors)

    def run() -> torch.Tensor:
        if problem := entry(ctypes.byref(call)):
            raise RuntimeError(problem.decode())
        return tensors[2]

    return run


def pytorch(p: Problem, exact: bool = False) -> Run:
    """With `exact`, it gives the reference: in float32, which has every kernel, and on contiguous tensors, since the
    channels-last avg_pool2d_backward ignores padding (pytorch/pytorch#188344)."""
    x, second = (p.x.float().contiguous(), p.second.float().contiguous()) if exact else (p.x, p.second)
    rank = len(p.size)
    # An odd `same` padding has one cell more after the input. Ceil mode gives those windows, except at stride 1:
    # there the cell is added before the input too, and the first window is dropped.
    surplus = [z - a if s == 1 else 0 for a, z, s in zip(p.before, p.after, p.stride, strict=True)]
    padding = [a + extra for a, extra in zip(p.before, surplus, strict=True)]
    window = {"kernel_size": p.size, "stride": p.stride, "padding": padding, "ceil_mode": padding != p.after}
    wanted: Any = (..., *(slice(extra, None) for extra in surplus))

    def largest(t: torch.Tensor, **options: bool) -> Any:
        return getattr(F, f"max_pool{rank}d")(t, **window, **options)

    def mean(t: torch.Tensor) -> Any:
        return getattr(F, f"avg_pool{rank}d")(t, **window, count_include_pad=False)

    def train() -> Any:
        _, indices = largest(x, return_indices=True)
        backward = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices_backward")
        return backward(second, x, p.size, p.stride, padding, [1] * rank, window["ceil_mode"], indices)

    def mean_gradient() -> Any:
        backward = getattr(torch.ops.aten, f"avg_pool{rank}d_backward")
        return backward(second, x, p.size, p.stride, padding, window["ceil_mode"], False, None)

    def second_order() -> torch.Tensor:
        _, indices = largest(x, return_indices=True)
        return second.flatten(2).gather(2, indices.flatten(2)).view(p.pooled)

    def to_depth() -> torch.Tensor:
        if not p.last:
            return F.pixel_unshuffle(x, p.size[0])
        n, _, h, w = p.pooled
        blocks = x.movedim(1, -1).reshape(n, h, p.size[0], w, p.size[1], -1)
        return blocks.transpose(2, 3).reshape(n, h, w, -1).movedim(-1, 1)

    runs: dict[str, Run] = {
        "max": lambda: largest(x),
        "avg": lambda: mean(x),
        "max_train": train,
        "max_grad_grad": second_order,
        "avg_grad": mean_gradient,
        "bias_add": lambda: x + second,
        "bias_grad": lambda: x.sum([0, *range(2, rank + 2)], keepdim=True),
        "space_to_depth": to_depth,
        "bias_relu_max": lambda: largest((x + second).relu_()),
        "bias_relu_avg": lambda: mean((x + second).relu_()),
    }
    run = runs[p.op]
    return (lambda: run()[wanted]) if any(surplus) else run
