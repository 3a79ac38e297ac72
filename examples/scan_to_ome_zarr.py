"""Writes the pyramid of a TIFF stack or a Zarr array of any size as OME-Zarr:

python scan_to_ome_zarr.py scan.tif pyramid.ome.zarr mean
"""

import sys

import dask.array
import poolx
import tifffile
import zarr
from ome_zarr.writer import write_multiscale

source, target, method = sys.argv[1:]
is_tiff = source.lower().endswith((".tif", ".tiff"))
scan = dask.array.from_zarr(zarr.open(tifffile.imread(source, aszarr=True) if is_tiff else source, mode="r"))
if scan.ndim != 3:
    sys.exit(f"{source} has the shape {scan.shape}, but must be a volume with the axes z, y and x")

levels = poolx.multiscale(scan, 2, method, levels=4)
# A level's first cell lies in the middle of those beneath it.
placings = [
    [{"type": "scale", "scale": [2.0**level] * 3}, {"type": "translation", "translation": [(2.0**level - 1) / 2] * 3}]
    for level in range(len(levels))
]
write_multiscale(
    [level.rechunk(64) for level in levels],
    zarr.open_group(target, mode="w-"),
    axes="zyx",
    coordinate_transformations=placings,
)
