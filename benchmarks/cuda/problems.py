"""The rows of a workload table, as rows.cpp takes them."""

import csv
import ctypes
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

TABLES = Path(__file__).resolve().parent.parent
ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "u8": 1}


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split("x")]


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def label_of(row: dict[str, str]) -> str:
    return "/".join(row[key] for key in ("op", "name", "layout"))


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


@dataclass
class Geometry:
    """Shapes are N, C, spatial, whatever the layout in memory."""

    row: dict[str, str]
    batch: int

    def __post_init__(self) -> None:
        row = self.row
        self.op, self.dtype, self.last = row["op"], row["dtype"], row["layout"] == "last"
        spatial = numbers(row["spatial"])
        self.size = [1] * len(spatial) if row["window"] == "-" else numbers(row["window"])
        self.stride = self.size if row["stride"] == "-" else numbers(row["stride"])
        if row["padding"] == "same":
            axes = zip(spatial, self.size, self.stride, strict=True)
            total = [max(0, (i - 1) // s * s + k - i) for i, k, s in axes]
            self.before, self.after = [p // 2 for p in total], [p - p // 2 for p in total]
        else:
            is_padded = row["padding"] not in ("valid", "-")
            self.before = self.after = numbers(row["padding"]) if is_padded else [0] * len(spatial)
        self.shape = [self.batch, int(row["channels"]), *spatial]
        padded = zip(spatial, self.size, self.stride, self.before, self.after, strict=True)
        self.pooled = self.shape[:2] + [(i + a + z - k) // s + 1 for i, k, s, a, z in padded]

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
        return special.get(self.op, large + math.prod(self.result_shape())) * ELEMENT_BYTES[self.dtype]

    def call(self, addresses: Iterable[int]) -> Call:
        shape = (self.shape[0], *self.shape[2:], self.shape[1]) if self.last else tuple(self.shape)
        window = (tuple(values) for values in (self.size, self.stride, self.before, self.after))
        return Call(self.op.encode(), self.dtype.encode(), self.last, shape, *window, *addresses)
