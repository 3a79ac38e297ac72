"""Times the Python package beside PyTorch, OpenCV, SciPy and DIPlib, and prints a table of the rows.

    python benchmarks/filters.py [regular expression] > benchmarks/results/filters.tsv

Each contestant allocates its result. They run in turns on 2 threads, and each time is the median of its turns.
"""

import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import diplib
import numpy as np
import poolx
import poolx.ndimage
import poolx.torch
import scipy.ndimage
import torch
from torch.nn import functional

Work = Callable[[], Any]
# A group, a name, and the contestants, of which poolx is the first.
Row = tuple[str, str, dict[str, Work]]
THREADS = 2


def noise(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    scale = {"uint8": 256, "uint16": 65536}.get(dtype, 1)
    return (np.random.default_rng(0).random(shape) * scale).astype(dtype)


def ball(radius: int, rank: int) -> np.ndarray:
    return np.asarray(((np.indices([2 * radius + 1] * rank) - radius) ** 2).sum(0) <= radius**2)


def tensors(*shapes: tuple[int, ...]) -> Iterator[tuple[str, torch.Tensor]]:
    for shape in shapes:
        x = torch.from_numpy(noise(shape, "float32"))
        name = "x".join(map(str, shape))
        yield f"{name} first", x
        yield f"{name} last", x.to(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)


def torch_rows(group: str, name: str, x: torch.Tensor, function: str, **arguments: Any) -> Iterator[Row]:
    calls = {
        label: partial(getattr(module, function), **arguments)
        for label, module in [("poolx", poolx.torch), ("PyTorch", functional)]
    }
    yield group, name, {label: partial(call, x) for label, call in calls.items()}
    v = x.detach().requires_grad_()
    results = {label: call(v) for label, call in calls.items()}
    dy = torch.rand_like(results["PyTorch"])
    yield (
        f"{group}, backward",
        name,
        {label: partial(torch.autograd.grad, y, v, dy, retain_graph=True) for label, y in results.items()},
    )


def pool_rows() -> Iterator[Row]:
    for name, x in tensors((8, 64, 56, 56), (1, 256, 28, 28), (2, 32, 16, 56, 56)):
        axes = x.dim() - 2
        yield from torch_rows("pools", f"max 3/2 {name}", x, f"max_pool{axes}d", kernel_size=3, stride=2, padding=1)
        yield from torch_rows("pools", f"max 2/2 {name}", x, f"max_pool{axes}d", kernel_size=2)
        yield from torch_rows("pools", f"mean 3/1 {name}", x, f"avg_pool{axes}d", kernel_size=3, stride=1, padding=1)
        yield from torch_rows("pools", f"adaptive mean to 7 {name}", x, f"adaptive_avg_pool{axes}d", output_size=7)


def resize_rows() -> Iterator[Row]:
    for factor in (2, 1.5, 0.6):
        for name, x in tensors((4, 64, 60, 60), (1, 16, 30, 40, 40)):
            for mode in ("nearest", "bilinear" if x.dim() == 4 else "trilinear"):
                yield from torch_rows(
                    "resize", f"{mode} by {factor} {name}", x, "interpolate", scale_factor=factor, mode=mode
                )
        for shape, layout in [((1000, 1000), "plain"), ((1, 500, 500, 3), "channels_last")]:
            image, extent = noise(shape, "float32"), int(shape[1] * factor)
            for method, flag in [("nearest", cv2.INTER_NEAREST), ("linear", cv2.INTER_LINEAR)]:
                ours = partial(poolx.resize, image, extent, method, layout=layout)
                theirs = partial(cv2.resize, image.squeeze(), (extent, extent), interpolation=flag)
                yield "resize of images", f"{method} by {factor} {layout}", {"poolx": ours, "OpenCV": theirs}


def both(function: str, x: np.ndarray, **arguments: Any) -> dict[str, Work]:
    return {
        label: partial(getattr(module, function), x, **arguments)
        for label, module in [("poolx", poolx.ndimage), ("SciPy", scipy.ndimage)]
    }


def rank_rows() -> Iterator[Row]:
    image = noise((1024, 1024), "uint8")
    for size in (3, 5, 7, 9, 11, 15, 21, 31, 63):
        ours = partial(poolx.ndimage.median_filter, image, size, mode="nearest")
        yield "medians of bytes", str(size), {"poolx": ours, "OpenCV": partial(cv2.medianBlur, image, size)}
    for dtype in ("uint16", "float32"):
        for shape, radii in [((384, 384), (1, 2, 3, 7)), ((48, 48, 64), (1, 2, 3))]:
            x = noise(shape, dtype)
            for radius in radii:
                for form, mask, share in [
                    ("box", np.ones([2 * radius + 1] * x.ndim, bool), 50),
                    ("ball", ball(radius, x.ndim), 25),
                ]:
                    name = f"{share}% of a {form} of radius {radius}, {x.ndim}-D {dtype}"
                    contestants = both("percentile_filter", x, percentile=share, footprint=mask)
                    yield "ranks beside SciPy", name, contestants
                    theirs = partial(diplib.PercentileFilter, x, share, diplib.Kernel(diplib.Image(mask, None)))
                    yield "ranks beside DIPlib", name, {"poolx": contestants["poolx"], "DIPlib": theirs}


def image_rows() -> Iterator[Row]:
    group = "filters beside OpenCV"
    for dtype in ("uint8", "float32"):
        x = noise((1024, 1024), dtype)
        for radius in (2, 5, 12):
            ours = partial(poolx.max_pool, x, ball(radius, 2), 1, "same")
            yield (
                group,
                f"dilation by a disk of radius {radius}, {dtype}",
                {"poolx": ours, "OpenCV": partial(cv2.dilate, x, ball(radius, 2).astype(np.uint8))},
            )
    yield group, "Sobel", {"poolx": partial(poolx.ndimage.sobel, x), "OpenCV": partial(cv2.Sobel, x, -1, 1, 0)}
    for sigma in (1, 2, 5):
        yield (
            group,
            f"Gaussian of {sigma}",
            {
                "poolx": partial(poolx.ndimage.gaussian_filter, x, sigma),
                "OpenCV": partial(cv2.GaussianBlur, x, (0, 0), sigma),
            },
        )


def scipy_rows() -> Iterator[Row]:
    for shape in [(1024, 1024), (96, 96, 96)]:
        for dtype in ("uint8", "float32"):
            x = noise(shape, dtype)
            group, kind = f"{x.ndim}-D filters beside SciPy", f", {dtype}"
            yield group, "maximum of 5" + kind, both("maximum_filter", x, size=5)
            yield group, "mean of 7" + kind, both("uniform_filter", x, size=7)
            yield group, "Gaussian of 1.5" + kind, both("gaussian_filter", x, sigma=1.5)
            yield group, "Sobel" + kind, both("sobel", x)
            yield group, "dilation by a ball of radius 3" + kind, both("grey_dilation", x, footprint=ball(3, x.ndim))
            yield group, "opening of 9" + kind, both("grey_opening", x, size=9)


def smallest_rows() -> Iterator[Row]:
    x = noise((1, 1, 4, 4), "float32")
    theirs = partial(functional.max_pool2d, torch.from_numpy(x), 2)
    yield "the smallest call", "NumPy", {"poolx": partial(poolx.max_pool, x[0, 0], 2), "PyTorch": theirs}
    yield (
        "the smallest call",
        "tensors",
        {"poolx": partial(poolx.torch.max_pool2d, torch.from_numpy(x), 2), "PyTorch": theirs},
    )


def seconds_for(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def time_in_turns(contestants: list[Work]) -> list[float]:
    first = [seconds_for(work, 1) for work in contestants]
    turns: list[list[float]] = [[] for _ in contestants]
    for _ in range(3 if max(first) > 0.05 else 7):
        for work, once, own in zip(contestants, first, turns, strict=True):
            # Lets the last one's threads stop spinning, and warms this one's.
            if once < 0.05:
                seconds_for(work, math.ceil(0.015 / once))
            own.append(seconds_for(work, math.ceil(0.01 / once)))
    return [statistics.median(own) for own in turns]


def main() -> None:
    torch.set_num_threads(THREADS)
    cv2.setNumThreads(THREADS)
    diplib.SetNumberOfThreads(THREADS)
    print("group\trow\tpoolx µs\tpeer\tpeer µs\tlead")
    leads: dict[str, list[float]] = {}
    for rows in (pool_rows, resize_rows, rank_rows, image_rows, scipy_rows, smallest_rows):
        for group, name, contestants in rows():
            if re.search(sys.argv[1] if len(sys.argv) > 1 else "", f"{group}: {name}"):
                ours, theirs = time_in_turns(list(contestants.values()))
                leads.setdefault(group, []).append(theirs / ours)
                figures = f"{ours * 1e6:.1f}", list(contestants)[1], f"{theirs * 1e6:.1f}", f"{theirs / ours:.2f}"
                print(group, name, *figures, sep="\t", flush=True)
    for group, own in leads.items():
        print(
            f"{group}: {len(own)} rows, mean lead {statistics.geometric_mean(own):.2f}, least {min(own):.2f}",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main()
