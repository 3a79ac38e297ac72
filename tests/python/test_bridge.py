"""The DLPack example, on NumPy arrays."""

import sys
from pathlib import Path

import numpy as np
import pytest
from bridge import Poolx


@pytest.fixture
def poolx(examples: Path) -> Poolx:
    return Poolx(str(examples / "libpoolx_bridge.so"))


def test_strided_read_only_input(poolx: Poolx) -> None:
    x = np.random.default_rng(0).integers(0, 99, (2, 3, 12, 8)).astype(np.float32)[:, :, ::-2].swapaxes(2, 3)
    x.flags.writeable = False
    blocks = x.reshape(2, 3, 4, 2, 2, 3)
    np.testing.assert_array_equal(poolx.pool("max", x, (2, 3)), blocks.max(axis=(3, 5)), strict=True)
    np.testing.assert_allclose(poolx.pool("avg", x, (2, 3)), blocks.mean(axis=(3, 5)), rtol=1e-6)


def test_the_result_is_not_copied_and_the_input_is_released(poolx: Poolx) -> None:
    x = np.array([[[1, 5, 7, 2]]], np.float32)
    references = sys.getrefcount(x)
    indices = poolx.pool("argmax", x, 2)
    assert indices.tolist() == [[[1, 2]]] and indices.dtype == np.int64
    assert not indices.flags.owndata
    assert sys.getrefcount(x) == references


def test_errors_reach_python(poolx: Poolx) -> None:
    with pytest.raises(ValueError, match="holds float64 but the view is of float32"):
        poolx.pool("max", np.zeros((1, 1, 4)), 2)
    with pytest.raises(ValueError, match="max_pool: axis W: the window spans 5"):
        poolx.pool("max", np.zeros((1, 1, 4), np.float32), 5)
    with pytest.raises(ValueError, match="size has 2 values for 1 spatial axes"):
        poolx.pool("max", np.zeros((1, 1, 4), np.float32), (2, 2))
