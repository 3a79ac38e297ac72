"""The rows of a workload table, and their inputs."""

import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
# The ways in which a peer can run a row. Each is set up, and only its call is timed.
Routes = Iterator[Callable[[], object]]

# NumPy has no bfloat16: a peer that has it converts these floats beforehand.
DTYPES = {"f32": "float32", "bf16": "float32", "f16": "float16", "u8": "uint8", "u32": "uint32", "u64": "uint64"}


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split("x") if part.isdigit()]


@dataclass
class Row:
    label: str
    op: str
    dtype: str
    last: bool
    batch: int
    channels: int
    spatial: list[int]
    window: list[int]
    stride: list[int]
    padding: str

    @property
    def pads(self) -> list[tuple[int, int]]:
        if self.padding != "same":
            return [(n, n) for n in numbers(self.padding) or [0] * len(self.spatial)]
        totals = [max(0, (i - 1) // s * s + k - i) for i, k, s in self.axes()]
        return [(total // 2, total - total // 2) for total in totals]

    @property
    def pooled(self) -> list[int]:
        return [(i + sum(pad) - k) // s + 1 for (i, k, s), pad in zip(self.axes(), self.pads, strict=True)]

    def axes(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.spatial, self.window, self.stride, strict=True)

    def shape(self, spatial: list[int]) -> list[int]:
        return [self.batch, *spatial, self.channels] if self.last else [self.batch, self.channels, *spatial]

    def random(self, shape: list[int]) -> Array:
        generator = np.random.default_rng(0)
        if self.dtype.startswith("u"):
            values = generator.integers(5 if self.op == "mode" else 256, size=math.prod(shape), dtype=np.uint8)
            return values.astype(DTYPES[self.dtype]).reshape(shape)
        return (2 * generator.random(shape, dtype=np.float32) - 1).astype(DTYPES[self.dtype], copy=False)


def read_rows(path: Path) -> list[Row]:
    with path.open() as file:
        return [
            Row(
                f"{r['op']}/{r['name']}/{r['layout']}",
                r["op"],
                r["dtype"],
                r["layout"] == "last",
                int(r["batch"]),
                int(r["channels"]),
                numbers(r["spatial"]),
                numbers(r["window"]),
                numbers(r["stride"]),
                r["padding"],
            )
            for r in csv.DictReader(file, delimiter="\t")
        ]
