"""Dask arrays give the values that whole arrays do."""

import dask.array as da
import numpy as np
import poolx
import pytest
from dask.distributed import Client
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).random((2, 23, 31, 4), np.float32)
CHUNKS = (1, (5, 1, 17), 8, 3)
OPS = [
    lambda x: poolx.avg_pool(x, 4, 3, "same", layout="channels_last"),
    lambda x: poolx.median_pool(x, (1, 9, 9, 1), 1, poolx.pad((0, 4, 4, 0))),
    lambda x: poolx.argmax_pool(x, 3, 2, layout="channels_last"),
    lambda x: poolx.resize(x, (40, 9), "linear", layout="channels_last"),
    lambda x: poolx.extend(x, 30, 1.5, layout="channels_last"),
    lambda x: poolx.to_layout(x, "channels_first", layout="channels_last"),
    lambda x: poolx.clamp(x, 0.2, 0.7),
    lambda x: poolx.multiscale(x, (1, 2, 2, 1), "mean")[3],
]


@pytest.mark.parametrize("op", OPS)
def test_chunks_agree_with_the_whole(op):
    found = op(da.from_array(X, CHUNKS))
    assert isinstance(found, da.Array)
    assert_array_equal(found.compute(), op(X), strict=True)


def test_a_chunk_reads_only_its_region():
    read = []

    def note(block, block_id=None):
        read.append(block_id)
        return block

    x = da.ones((40, 40), chunks=10).map_blocks(note, meta=np.empty((0, 0)))
    poolx.max_pool(x, (3, 1), 1, "same").blocks[0, 2].compute(scheduler="sync")
    assert sorted(read) == [(0, 2), (1, 2)]


def test_a_cluster_of_processes_agrees():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        for op in OPS:
            assert_array_equal(op(da.from_array(X, CHUNKS)).compute(), op(X))
