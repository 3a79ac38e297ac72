"""One row of workloads.tsv, as poolx, PyTorch and cuDNN each run it, on the same tensors."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F

Run = Callable[[], torch.Tensor]
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "u8": torch.uint8}
OPS = {
    "max",
    "avg",
    "max_train",
    "max_grad_grad",
    "avg_grad",
    "bias_add",
    "bias_grad",
    "space_to_depth",
    "bias_relu_max",
    "bias_relu_avg",
}


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split("x")]


@dataclass
class Problem:
    """A row with its tensors. Their axes are N, C, spatial, whatever the layout in memory."""

    op: str
    dtype: str
    last: bool
    shape: list[int]
    size: list[int]
    stride: list[int]
    before: list[int]
    after: list[int]
    device: str

    @classmethod
    def of(cls, row: dict[str, str], batch: int, device: str) -> "Problem":
        spatial = numbers(row["spatial"])
        size = [1] * len(spatial) if row["window"] == "-" else numbers(row["window"])
        stride = size if row["stride"] == "-" else numbers(row["stride"])
        if row["padding"] == "same":
            total = [max(0, (i - 1) // s * s + k - i) for i, k, s in zip(spatial, size, stride, strict=True)]
            before, after = [p // 2 for p in total], [p - p // 2 for p in total]
        else:
            before = after = [0] * len(spatial) if row["padding"] in ("valid", "-") else numbers(row["padding"])
        shape = [batch, int(row["channels"]), *spatial]
        return cls(row["op"], row["dtype"], row["layout"] == "last", shape, size, stride, before, after, device)

    def __post_init__(self) -> None:
        axes = zip(self.shape[2:], self.size, self.stride, self.before, self.after, strict=True)
        self.pooled = self.shape[:2] + [(i + a + z - k) // s + 1 for i, k, s, a, z in axes]
        self.x = self.random(self.shape)
        shapes = {"max_train": self.pooled, "avg_grad": self.pooled, "max_grad_grad": self.shape}
        self.second = self.random(shapes.get(self.op, [1, self.shape[1]] + [1] * len(self.size)))

    def empty(self, shape: list[int], dtype: torch.dtype | None = None) -> torch.Tensor:
        order = [shape[0], *shape[2:], shape[1]] if self.last else shape
        tensor = torch.empty(order, dtype=dtype or DTYPES[self.dtype], device=self.device)
        return tensor.movedim(-1, 1) if self.last else tensor

    def random(self, shape: list[int]) -> torch.Tensor:
        """Whole numbers, so that the order of a sum does not matter."""
        return self.empty(shape).random_(0, 256) if self.dtype == "u8" else self.empty(shape).random_(-100, 100)

    def result_shape(self) -> list[int]:
        if self.op == "bias_grad":
            return [1, self.shape[1]] + [1] * len(self.size)
        if self.op == "space_to_depth":
            return [self.shape[0], self.shape[1] * math.prod(self.size), *self.pooled[2:]]
        return self.shape if self.op in ("max_train", "avg_grad") else self.pooled

    def bytes_moved(self) -> int:
        """The least that the op reads and writes."""
        large, small = math.prod(self.shape), math.prod(self.pooled)
        special = {"max_train": 2 * (large + small), "max_grad_grad": large + 2 * small, "avg_grad": large + small}
        return int(special.get(self.op, large + math.prod(self.result_shape())) * self.x.element_size())


class Call(ctypes.Structure):
    """`call` in rows.cpp."""

    _fields_ = [
        ("op", ctypes.c_char_p),
        ("dtype", ctypes.c_char_p),
        ("channels_last", ctypes.c_int64),
        ("shape", ctypes.c_int64 * 5),
        *[(name, ctypes.c_int64 * 3) for name in ("size", "stride", "before", "after")],
        *[(name, ctypes.c_void_p) for name in ("x", "second", "result", "y", "winners")],
    ]


def poolx(p: Problem, library: Path) -> Run:
    entry = ctypes.CDLL(str(library)).poolx_run
    entry.restype = ctypes.c_char_p
    tensors = [p.x, p.second, p.empty(p.result_shape()), p.empty(p.pooled), p.empty(p.pooled, torch.uint8)]

    def in_3d(values: list[int], missing: int) -> tuple[int, ...]:
        return (missing,) * (3 - len(values)) + tuple(values)

    shape = (*p.shape[:2], *in_3d(p.shape[2:], 1))
    window = in_3d(p.size, 1), in_3d(p.stride, 1), in_3d(p.before, 0), in_3d(p.after, 0)
    call = Call(p.op.encode(), p.dtype.encode(), p.last, shape, *window, *(t.data_ptr() for t in tensors))

    def run() -> torch.Tensor:
        if problem := entry(ctypes.byref(call)):
            raise RuntimeError(problem.decode())
        return tensors[2]

    return run


def pytorch(p: Problem, exact: bool = False) -> Run:
    """With `exact`, it computes in float32, which gives a reference for the types that it has no kernel for."""
    x, second = (p.x.float(), p.second.float()) if exact else (p.x, p.second)
    rank = len(p.size)
    # An odd `same` padding goes after the input, and ceil mode gives those windows.
    window = {"kernel_size": p.size, "stride": p.stride, "padding": p.before, "ceil_mode": p.before != p.after}

    def largest(t: torch.Tensor, **options: bool) -> torch.Tensor:
        return getattr(F, f"max_pool{rank}d")(t, **window, **options)

    def mean(t: torch.Tensor) -> torch.Tensor:
        return getattr(F, f"avg_pool{rank}d")(t, **window, count_include_pad=False)

    def train() -> torch.Tensor:
        _, indices = largest(x, return_indices=True)
        backward = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices_backward")
        return backward(second, x, p.size, p.stride, p.before, [1] * rank, window["ceil_mode"], indices)

    def mean_gradient() -> torch.Tensor:
        backward = getattr(torch.ops.aten, f"avg_pool{rank}d_backward")
        return backward(second, x, p.size, p.stride, p.before, window["ceil_mode"], False, None)

    def second_order() -> torch.Tensor:
        _, indices = largest(x, return_indices=True)
        return second.flatten(2).gather(2, indices.flatten(2)).view(p.pooled)

    def to_depth() -> torch.Tensor:
        if not p.last:
            return F.pixel_unshuffle(x, p.size[0])
        n, _, h, w = p.pooled
        blocks = x.movedim(1, -1).view(n, h, p.size[0], w, p.size[1], -1)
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
    return runs[p.op]
