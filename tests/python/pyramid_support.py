"""The pyramid in NumPy, and what the tests of both programs share."""

import itertools
import math
import subprocess
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

OUTPUT = Path("pyramid_output")


def reduce_block(block: Array, method: str, ignore: float | None, ties: str) -> float:
    values: list[float] = block.ravel().tolist()
    if method == "mode":
        counts = Counter(value for value in values if value != ignore) or Counter(values)
        tied = [value for value, count in counts.items() if count == max(counts.values())]
        return tied[0] if ties == "first" else min(tied)
    values = [value for value in values if not math.isnan(value)]
    if not values:
        return math.nan
    if method == "mean":
        total = sum(values)
        return total / len(values) if block.dtype.kind == "f" else round(Fraction(total) / len(values))
    return sorted(values)[{"min": 0, "median": (len(values) - 1) // 2, "max": -1}[method]]


def pool(x: Array, block: Array, method: str, ignore: float | None = None, ties: str = "first") -> Array:
    result: Array = np.empty(-(-np.array(x.shape) // block), x.dtype.newbyteorder("="))
    for place in np.ndindex(result.shape):
        cells = tuple(slice(i * size, (i + 1) * size) for i, size in zip(place, block, strict=True))
        result[place] = reduce_block(x[cells], method, ignore, ties)
    return result


def check_levels(
    x: Array,
    method: str,
    factors: tuple[int, ...] | int = 2,
    from_source: bool = False,
    ignore: float | None = None,
    ties: str = "first",
) -> None:
    """Compares each level with Python's pooling of the input, or for a mode or median of the level before."""
    step = np.broadcast_to(factors, x.ndim)
    made = x
    for level in itertools.count(1):
        is_stepwise = method in ("mode", "median") and not from_source
        expected = pool(made, step, method, ignore, ties) if is_stepwise else pool(x, step**level, method, ignore, ties)
        made = np.load(OUTPUT / f"level_{level}.npy")
        assert made.dtype == expected.dtype and made.shape == expected.shape
        if method == "mean" and x.dtype.kind == "f":
            tolerance = 4 * float(np.finfo(x.dtype).eps)
            np.testing.assert_allclose(made, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(made, expected)
        if all(n == 1 or factor == 1 for n, factor in zip(made.shape, step, strict=True)):
            break
    assert len(list(OUTPUT.glob("level_*"))) == level


def random_array(shape: tuple[int, ...], dtype: str, method: str = "mean") -> Array:
    rng = np.random.default_rng(0)
    native = np.dtype(dtype).newbyteorder("=")
    if native.kind == "b":
        return rng.integers(0, 2, shape).astype(dtype)
    if native.kind == "f":
        return (rng.integers(-2, 2, shape) if method == "mode" else rng.uniform(-1, 1, shape)).astype(dtype)
    limits = np.iinfo(native)
    if method == "mode":
        return rng.choice(np.array([limits.min, 1, limits.max - 1, limits.max], native), shape).astype(dtype)
    return rng.integers(limits.min, limits.max, shape, native, endpoint=True).astype(dtype)


def sparse_volume(shape: tuple[int, ...]) -> None:
    """Writes x.npy, of zeros that take no room on the disk."""
    np.lib.format.open_memmap("x.npy", "w+", np.uint8, shape)


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=120, check=False)


def succeed(*command: object) -> str:
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def check_refused(cause: str, *command: object) -> None:
    """The command fails, and everything in the working folder stays as it was."""
    before = sorted(Path().rglob("*")), contents(Path())
    result = run(*command)
    assert result.returncode in (1, 2)
    assert cause in result.stderr
    assert (sorted(Path().rglob("*")), contents(Path())) == before


def contents(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
