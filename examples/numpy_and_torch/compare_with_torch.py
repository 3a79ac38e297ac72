"""Compares poolx's max, argmax and average pooling with PyTorch's, on random cases."""

import argparse
import math
import random
import sys
from dataclasses import dataclass

import torch
from bridge import Poolx

OPS = ("max", "argmax", "avg")


@dataclass
class Case:
    op: str
    shape: list[int]
    size: list[int]
    stride: list[int]
    dilation: list[int]
    padding: list[int]
    ceil_mode: bool
    count_padding: bool


def random_case(rng: random.Random) -> Case:
    """Keeps to what PyTorch accepts: no dilated average, padding of at most half a window, a window that fits."""
    op = rng.choice(OPS)
    axes = rng.randint(1, 3)
    size = [rng.randint(1, 5) for _ in range(axes)]
    dilation = [1 if op == "avg" else rng.choice([1, 1, 2, 3]) for _ in size]
    extents = [(k - 1) * d + 1 + rng.randint(0, 72 // axes**2) for k, d in zip(size, dilation, strict=True)]
    return Case(
        op=op,
        shape=[rng.randint(1, 3), rng.choice([1, 3, 8, 17]), *extents],
        size=size,
        stride=[rng.randint(1, 4) for _ in size],
        dilation=dilation,
        padding=[rng.randint(0, k // 2) for k in size],
        ceil_mode=rng.random() < 0.5,
        count_padding=rng.random() < 0.5,
    )


def random_input(rng: random.Random, case: Case) -> torch.Tensor:
    """Small integers, so that ties are common, in dense, channels-last or gapped memory."""
    x = torch.randint(-8, 9, case.shape).float()
    # Of several NaNs in a window PyTorch's argmax takes the last, and poolx's the first.
    if rng.random() < 0.2:
        x.view(-1)[rng.randrange(x.numel())] = math.nan
    channels_last = x.movedim(1, -1).contiguous().movedim(-1, 1)
    gapped = x.repeat_interleave(2, dim=-1)[..., ::2]
    return rng.choice([x, channels_last, gapped])


def by_torch(case: Case, x: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor
    if case.op == "avg":
        avg_pool = getattr(torch.nn.functional, f"avg_pool{len(case.size)}d")
        result = avg_pool(x, case.size, case.stride, case.padding, case.ceil_mode, case.count_padding)
    else:
        max_pool = getattr(torch.nn.functional, f"max_pool{len(case.size)}d_with_indices")
        maxima, indices = max_pool(x, case.size, case.stride, case.padding, case.dilation, case.ceil_mode)
        result = maxima if case.op == "max" else indices
    return result


def by_poolx(poolx: Poolx, case: Case, x: torch.Tensor) -> torch.Tensor:
    settings = {name: value for name, value in vars(case).items() if name != "shape"}
    result: torch.Tensor = poolx.pool(x=x, **settings)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="path to libpoolx_bridge.so")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    poolx = Poolx(arguments.library)
    rng = random.Random(arguments.seed)
    torch.manual_seed(arguments.seed)
    failed = 0
    for _ in range(arguments.cases):
        case = random_case(rng)
        x = random_input(rng, case)
        tolerance = 1e-6 if case.op == "avg" else 0
        try:
            torch.testing.assert_close(
                by_poolx(poolx, case, x), by_torch(case, x), rtol=tolerance, atol=0, equal_nan=True
            )
        except (AssertionError, ValueError) as difference:
            failed += 1
            print(case, difference, sep="\n")
    print(f"{arguments.cases - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
