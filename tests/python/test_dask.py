"""Dask arrays give the values that whole arrays do."""

import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import poolx
import pytest
import tifffile
import zarr
from dask.distributed import Client
from numpy.testing import assert_array_equal
from ome_zarr_models import open_ome_zarr
from skimage.measure import block_reduce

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


def test_the_example_takes_a_tiff_to_ome_zarr():
    scan = (X[0] * 60000).astype(np.uint16).reshape(4, 23, 31).repeat(5, axis=0)
    tifffile.imwrite("scan.tif", scan)
    example = Path(__file__).parents[2] / "examples" / "scan_to_ome_zarr.py"
    subprocess.run([sys.executable, example, "scan.tif", "scan.ome.zarr", "max"], check=True)
    group = zarr.open_group("scan.ome.zarr", mode="r")
    levels = open_ome_zarr(group).ome_attributes.multiscales[0].datasets
    assert_array_equal(group[levels[2].path], block_reduce(scan, 4, np.max), strict=True)
