"""Times the rows of chains.cpp and training.cpp in poolx, in eager PyTorch and under torch.compile."""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable

from report import figure
from run import build, milliseconds

os.environ["OMP_NUM_THREADS"] = "2"

import torch  # noqa: E402
from torch import Tensor  # noqa: E402
from torch.nn import functional  # noqa: E402


def mean(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def box(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def sppf(x: Tensor) -> Tensor:
    levels = [x]
    for _ in range(3):
        levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
    return torch.cat(levels, 1)


def fragment(name: str, size: str, layout: str) -> tuple[Callable[[Tensor], Tensor], Tensor]:
    batch, side = (16, 112) if size == "large" else (1, 28)

    def noise(channels: int, extent: int = side) -> Tensor:
        order = torch.channels_last if layout == "last" else torch.contiguous_format
        return (4 * torch.rand(batch, channels, extent, extent) - 2).contiguous(memory_format=order)

    y, gate, s, b = noise(64), noise(1), torch.rand(64, 1, 1), torch.rand(64, 1, 1)
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "relu6_max": lambda x: functional.max_pool2d((x * s + b).clamp(0, 6), 3, 2, 1),
        "silu_max": lambda x: functional.max_pool2d(functional.silu(x * s + b), 3, 2, 1),
        "residual_head": lambda x: mean((x + y).relu()),
        "squeeze_excite": lambda x: x * mean(x).sigmoid(),
        "cbam_pool": lambda x: x.amax(1, keepdim=True),
        "cbam_gate": lambda x: x * gate,
        "peaks": lambda x: torch.where(x == functional.max_pool2d(x, 3, 1, 1), x, 0),
        "poolformer": lambda x: box(x) - x,
        "gem_3": lambda x: mean(x.clamp(min=1e-6).pow(3)).pow(1 / 3),
        "gem_2.7": lambda x: mean(x.clamp(min=1e-6).pow(2.7)).pow(1 / 2.7),
        "masked_mean": lambda x: mean(x * gate) / mean(gate),
        "requantised": lambda x: (box(x.float()) * 0.7 + 3).round().byte(),
        "sppf": sppf,
    }
    if name == "sppf":
        return sppf, noise(256, 40 if size == "large" else 20)
    return functions[name], (noise(64).abs() * 127).byte() if name == "requantised" else noise(64)


def stem(layout: str) -> Callable[[], object]:
    order = torch.channels_last_3d if layout == "last" else torch.contiguous_format
    x = (torch.rand(2, 32, 32, 64, 64) - 0.5).contiguous(memory_format=order).requires_grad_()
    b = torch.rand(32, 1, 1, 1, requires_grad=True)
    dy = torch.rand(2, 32, 16, 32, 32).contiguous(memory_format=order)
    return lambda: torch.autograd.grad(functional.max_pool3d((x + b).relu(), 3, 2, 1), (x, b), dy)


def instance_norm(layout: str) -> Callable[[], object]:
    order = torch.channels_last_3d if layout == "last" else torch.contiguous_format
    x = torch.rand(2, 32, 64, 64, 64).contiguous(memory_format=order).requires_grad_()
    dy = torch.rand_like(x)
    return lambda: torch.autograd.grad(functional.leaky_relu(functional.instance_norm(x)), x, dy)


def skeleton(rounds: int) -> Callable[[], object]:
    """As examples/skeleton.hpp, with each erosion made once."""
    x = torch.rand(2, 1, 64, 64, 64, requires_grad=True)

    def erode(image: Tensor) -> Tensor:
        sizes = [(3, 1, 1), (1, 3, 1), (1, 1, 3)]
        negated = -image
        a, b, c = (functional.max_pool3d(negated, size, 1, [k // 2 for k in size]) for size in sizes)
        return -torch.maximum(torch.maximum(a, b), c)

    def step() -> object:
        image, found = x, torch.zeros_like(x)
        for _ in range(rounds + 1):
            eroded = erode(image)
            fresh = (image - functional.max_pool3d(eroded, 3, 1, 1)).relu()
            image, found = eroded, found + (fresh - found * fresh).relu()
        return torch.autograd.grad(found, x, x.detach())

    return step


def peer_times(label: str, compiled: bool) -> tuple[float, float]:
    """Eager, and compiled. NaN where the row has no peer."""
    parts = label.split("/")
    if parts[0] == "stem":
        return milliseconds(stem(parts[1])), math.nan
    if parts[0] == "norm":
        return milliseconds(instance_norm(parts[1])), math.nan
    if rounds := re.fullmatch(r"skeleton_(\d+)", label):
        return milliseconds(skeleton(int(rounds[1]))), math.nan
    if len(parts) < 3:
        return math.nan, math.nan
    function, x = fragment(*parts)
    eager = milliseconds(lambda: function(x))
    if not compiled:
        return eager, math.nan
    torch.compiler.reset()
    fused = torch.compile(function, dynamic=False)
    fused(x)
    return eager, milliseconds(lambda: fused(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on name/size/layout")
    parser.add_argument("--compile", default="", metavar="REGEX", help="the rows to run under torch.compile too")
    arguments = parser.parse_args()
    environment = os.environ | {"OMP_PROC_BIND": "true"}
    lines: list[str] = []
    for target in ("poolx_chains", "poolx_training"):
        command = [str(build(target, avx2=False, baseline=None)), arguments.filter]
        lines += subprocess.check_output(command, env=environment, text=True).splitlines()[1:]
    print("row\tpoolx ms\tover its pool, or its steps\tover floor\tlead, eager\tlead, compiled")
    leads: dict[str, list[float]] = {"eager": [], "compiled": []}
    for line in lines:
        label, own, compared, floor = line.split("\t")
        times = (float(compared), math.nan if floor == "-" else float(floor))
        ratios = [float(own) / other for other in times]
        for kind, peer in zip(leads, peer_times(label, bool(re.search(arguments.compile, label))), strict=True):
            ratios.append(peer / float(own))
            leads[kind] += [] if math.isnan(peer) or label.count("/") < 2 else ratios[-1:]
        cells = ["-" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios]
        print(label, figure(float(own)), *cells, sep="\t", flush=True)
    for kind, values in leads.items():
        if values:
            mean_lead = statistics.geometric_mean(values)
            print(f"Lead over {kind} PyTorch: mean {mean_lead:.2f}, least {min(values):.2f}", file=sys.stderr)


if __name__ == "__main__":
    main()
