"""Times chains as models write them: poolx beside a copy, eager PyTorch, torch.compile and, for medians, CuPy.

Every result is first checked against eager PyTorch's. Calls are queued, but for the column `waited_ms`.
"""

import argparse
import ctypes
import math
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import torch
import torch.nn.functional as F
from compare import call_milliseconds, milliseconds
from contenders import DTYPES, Run
from problems import read_rows

Formula = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class Call(ctypes.Structure):
    """`call` in chains.cpp."""

    _fields_ = [
        ("op", ctypes.c_char_p),
        ("shape", ctypes.c_int64 * 4),
        *[(name, ctypes.c_int64) for name in ("size", "stride", "padding")],
        *[(name, ctypes.c_void_p) for name in ("x", "scale", "bias", "dy", "y", "dx", "dbias")],
    ]


@dataclass
class Chain:
    op: str
    dtype: str
    layout: str
    shape: list[int]
    size: int
    stride: int
    padding: int
    device: str

    @property
    def label(self) -> str:
        return f"{self.op}_{self.size}/{self.dtype}/{self.layout}"

    def random(self, shape: list[int]) -> torch.Tensor:
        order = torch.channels_last if self.layout == "nhwc" else torch.contiguous_format
        return torch.empty(shape, dtype=DTYPES[self.dtype], device=self.device, memory_format=order).normal_()


def chains(device: str) -> Iterator[Chain]:
    for row in read_rows(Path(__file__).with_suffix(".tsv")):
        batch, channels, side = (int(row[key]) for key in ("batch", "channels", "side"))
        if device == "cpu":
            batch, channels, side = 2, min(channels, 8), min(side, 24)
        size, stride, padding = (int(row[key]) for key in ("size", "stride", "padding"))
        for dtype in row["dtypes"].split():
            for layout in ("nhwc", "nchw") if channels > 1 else ("nchw",):
                yield Chain(row["op"], dtype, layout, [batch, channels, side, side], size, stride, padding, device)


def formula_of(c: Chain) -> Formula:
    largest = partial(F.max_pool2d, kernel_size=c.size, stride=c.stride, padding=c.padding)
    mean = partial(F.avg_pool2d, kernel_size=c.size, stride=c.stride, padding=c.padding, count_include_pad=False)
    binomial = [math.comb(c.size - 1, k) / 2 ** (c.size - 1) for k in range(c.size)]
    column = torch.tensor(binomial, device=c.device).view(-1, 1).repeat(c.shape[1], 1, 1, 1)
    square = column * column.mT
    sobel = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=c.device).repeat(c.shape[1], 1, 1, 1)

    def plane_mean(x: torch.Tensor) -> torch.Tensor:
        return x.mean((2, 3), keepdim=True)

    def blur(x: torch.Tensor) -> torch.Tensor:
        convolve = partial(F.conv2d, groups=c.shape[1])
        x = F.pad(x, [c.padding] * 4, mode="reflect")
        if c.size == 3:
            return convolve(x, square, stride=c.stride)
        return convolve(convolve(x, column, stride=(c.stride, 1)), column.mT, stride=(1, c.stride))

    def sppf(x: torch.Tensor) -> torch.Tensor:
        levels = [largest(x)]
        for _ in range(2):
            levels.append(largest(levels[-1]))
        return torch.cat(levels, dim=1)

    def taps(x: torch.Tensor) -> torch.Tensor:
        return x.unfold(2, c.size, c.stride).unfold(3, c.size, c.stride).flatten(-2)

    def disk(x: torch.Tensor) -> torch.Tensor:
        r, side = c.padding, c.shape[2]
        x = F.pad(x, [r] * 4, value=-math.inf)
        places = [(i, j) for i in range(c.size) for j in range(c.size) if (i - r) ** 2 + (j - r) ** 2 <= r * r]
        return reduce(torch.maximum, [x[..., i : i + side, j : j + side] for i, j in places])

    of_x: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "max": largest,
        "avg": mean,
        "global_avg": plane_mean,
        "adaptive_avg": lambda x: F.adaptive_avg_pool2d(x, c.size),
        "channel_max": lambda x: x.amax(dim=1, keepdim=True),
        "poolformer": lambda x: mean(x) - x,
        "peaks": lambda x: torch.where(largest(x) == x, x, 0),
        "excite": lambda x: x * torch.sigmoid(plane_mean(x)),
        "gem": lambda x: plane_mean(x.clamp_min(0.125) ** 3) ** (1 / 3),
        "opening": lambda x: largest(-largest(-x)),
        "sppf": sppf,
        "blur": blur,
        "median": lambda x: taps(x).median(dim=-1).values,
        "quartile": lambda x: taps(x).kthvalue(round((c.size**2 - 1) / 4) + 1).values,
        "disk": disk,
        "sobel": lambda x: F.conv2d(x, sobel, padding=1, groups=c.shape[1]),
        "nearest": partial(F.interpolate, size=c.size),
        "linear": partial(F.interpolate, size=c.size, mode="bilinear"),
        # Cheaper than poolx's variance, and less accurate.
        "var": lambda x: mean(x.square()) - mean(x).square(),
    }
    with_parameters: dict[str, Formula] = {
        "norm_relu_max": lambda x, scale, bias: largest(torch.relu(x * scale + bias)),
        "norm_silu_max": lambda x, scale, bias: largest(F.silu(x * scale + bias)),
        "train_stem": lambda x, _, bias: largest(torch.relu(x + bias)),
    }
    if c.op in with_parameters:
        return with_parameters[c.op]
    own = of_x[c.op]
    return lambda x, _scale, _bias: own(x)


def cupy_median(x: torch.Tensor, size: int) -> Run:
    import cupy
    from cupyx.scipy import ndimage

    image = cupy.from_dlpack(x)
    return partial(ndimage.median_filter, image, size=(1, 1, size, size))


def measure(c: Chain, libraries: Path) -> list[float] | None:
    """The times of a copy, of poolx queued and waited for, and of the peers. None if poolx's result is wrong."""
    formula, trains = formula_of(c), c.op == "train_stem"
    x = c.random(c.shape)
    scale, bias, dbias = (c.random([1, c.shape[1], 1, 1]) for _ in range(3))
    dy = c.random(list(formula(x, scale, bias).shape))
    y, dx = torch.empty_like(dy), torch.empty_like(x)

    def peer(f: Formula, given: torch.Tensor = x) -> Run:
        if not trains:
            return partial(f, given, scale, bias)
        leaves = [given.detach().requires_grad_(), bias.detach().requires_grad_()]
        return lambda: torch.autograd.grad(f(leaves[0], scale, leaves[1]), leaves, dy)[0]

    entry = ctypes.CDLL(str(libraries / f"libchains_{c.dtype}_{c.layout}.so")).poolx_run
    entry.restype = ctypes.c_char_p
    shape = (c.shape[0], *c.shape[2:], c.shape[1]) if c.layout == "nhwc" else tuple(c.shape)
    addresses = [tensor.data_ptr() for tensor in (x, scale, bias, dy, y, dx, dbias)]
    call = Call(c.op.encode(), shape, c.size, c.stride, c.padding, *addresses)

    def ours() -> torch.Tensor:
        if problem := entry(ctypes.byref(call)):
            raise RuntimeError(problem.decode())
        return dx if trains else y

    tolerance = 1e-3 if c.dtype == "f32" else 5e-2
    # PyTorch adds a bfloat16 gradient's terms in bfloat16, so a few of those that cancel differ.
    close = torch.isclose(ours().float(), peer(formula, x.contiguous())().float(), tolerance, tolerance)
    if close.float().mean() < (0.999 if trains and c.dtype == "bf16" else 1):
        return None
    source = torch.empty((x.nbytes + y.nbytes) // (1 if trains else 2), dtype=torch.uint8, device=c.device)
    timer = partial(milliseconds, device=c.device)
    times = [timer(partial(torch.empty_like(source).copy_, source)), timer(ours), call_milliseconds(ours, c.device)]
    times.append(timer(peer(formula)))
    if c.device == "cpu":
        return [*times, math.inf, math.inf]
    torch.compiler.reset()
    times.append(timer(peer(torch.compile(formula, dynamic=False))))
    return [*times, timer(cupy_median(x, c.size)) if c.op == "median" else math.inf]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder of chains.cpp's shared libraries")
    parser.add_argument("--on-host", action="store_true", help="rehearse on small tensors, with libraries for the host")
    parser.add_argument("--rows", default="", help="a regular expression on op_size/type/layout")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    print("row\tcopy_ms\tpoolx_ms\twaited_ms\teager_ms\tcompiled_ms\tcupy_ms\tof_copy_bandwidth\tlead", flush=True)
    shares, leads, wrong = [], [], 0
    for c in chains("cpu" if arguments.on_host else "cuda"):
        if not re.search(arguments.rows, c.label):
            continue
        times = measure(c, arguments.libraries.resolve())
        if times is None:
            print(f"{c.label}\tWRONG RESULT", flush=True)
            wrong += 1
            continue
        shares.append(times[0] / times[1])
        leads.append(min(times[3:]) / times[1])
        figures = [f"{value:.4g}" if math.isfinite(value) else "-" for value in (*times, shares[-1], leads[-1])]
        print(c.label, *figures, sep="\t", flush=True)
    means = (statistics.geometric_mean(values or [math.nan]) for values in (shares, leads))
    print("# {} right, {} wrong; geometric means: share {:.2f}, lead {:.2f}".format(len(leads), wrong, *means))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
