"""The pyramid in NumPy, and what the tests of both programs share."""

import itertools
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

OUTPUT = Path("pyramid_output")


def halve(x: Array, method: str) -> Array:
    padding = [(0, n % 2) for n in x.shape]
    corners = [tuple(slice(i, None, 2) for i in corner) for corner in itertools.product((0, 1), repeat=x.ndim)]
    # Repeating the edge doubles every member of a partial block, which changes no mean, maximum or mode.
    padded = np.pad(x, padding, mode="edge")
    blocks = np.sort(np.stack([padded[corner] for corner in corners]), axis=0)
    result: Array
    if method == "max":
        result = blocks[-1]
    elif method == "mode":
        counts = np.stack([(blocks == candidate).sum(axis=0) for candidate in blocks])
        result = np.take_along_axis(blocks, counts.argmax(axis=0)[None], axis=0)[0]
    else:
        with np.errstate(invalid="ignore"):
            mean = blocks.mean(axis=0, dtype=np.float64)
        result = mean if x.dtype.kind == "f" else np.rint(mean)
    native: Array = result.astype(x.dtype.newbyteorder("="))
    return native


def check_levels(x: Array, method: str, folder: Path = OUTPUT) -> None:
    """Compares each level with NumPy's halving of the one before it, down to one element."""
    for level in itertools.count(1):
        expected = halve(x, method)
        x = np.load(folder / f"level_{level}.npy")
        assert x.dtype == expected.dtype and x.shape == expected.shape
        tolerance = 8 * float(np.finfo(x.dtype).eps) if method == "mean" and x.dtype.kind == "f" else 0
        if tolerance:
            np.testing.assert_allclose(x, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(x, expected)
        if x.size == 1:
            break
    assert len(list(folder.glob("level_*"))) == level


def random_array(shape: tuple[int, ...], dtype: str, method: str = "mean") -> Array:
    rng = np.random.default_rng(0)
    native = np.dtype(dtype).newbyteorder("=")
    if native.kind == "f":
        return rng.uniform(-1, 1, shape).astype(dtype)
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


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}
