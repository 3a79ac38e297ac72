"""The pyramid as OME-Zarr: ome-zarr-models checks the metadata, and zarr reads the pixels."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import zarr
from ome_zarr_models.v04.image import Image as OlderImage
from ome_zarr_models.v05.image import Image
from pyramid_support import OUTPUT, contents, pool, random_array, run, sparse_volume, succeed

FORMATS = ["ome-zarr", "ome-zarr-0.4"]


def open_image(name: str) -> tuple[Any, Any]:
    group = zarr.open_group(OUTPUT, mode="r")
    attributes: Any = group.attrs.asdict()
    if name == "ome-zarr":
        Image.from_zarr(group)
        return group, attributes["ome"]["multiscales"][0]
    OlderImage.from_zarr(group)
    return group, attributes["multiscales"][0]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "fortran", "tile_bytes"),
    [
        ((70, 131, 65), "u2", "zyx", False, 1 << 24),
        ((70, 131, 65), ">f4", "xyz", True, 50_000),
        ((600, 530, 3), "u1", "yxc", False, 1 << 21),
        ((2, 2, 5, 70, 9), "b1", "tczyx", False, 1 << 24),
        ((5, 7), "f2", "yx", True, 64),
    ],
)
def test_levels_are_those_of_npy(
    pyramid: Path, name: str, shape: tuple[int, ...], dtype: str, axes: str, fortran: bool, tile_bytes: int
) -> None:
    x = random_array(shape, dtype)
    x[: shape[0] - 2] *= shape[0] != 70  # Some chunks hold only zeros.
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    command = (pyramid, "x.npy", "--axes", axes, "--method", "max", "--tile-bytes", tile_bytes)
    succeed(*command, "--output", "plain")
    succeed(*command, "--format", name)
    group, image = open_image(name)
    order = [axes.index(letter) for letter in "tczyx" if letter in axes]
    assert [axis["name"] for axis in image["axes"]] == [axes[axis] for axis in order]
    assert len(image["datasets"]) == 1 + len(list(Path("plain").glob("level_*")))
    for number, dataset in enumerate(image["datasets"]):
        expected = np.load(f"plain/level_{number}.npy") if number else x
        assert group[dataset["path"]].dtype == expected.dtype.newbyteorder("=")
        np.testing.assert_array_equal(group[dataset["path"]][...], expected.transpose(order))
    assert not list(OUTPUT.glob("*.npy"))


@pytest.mark.parametrize("name", FORMATS)
def test_scales_and_translations(pyramid: Path, name: str) -> None:
    np.save("x.npy", random_array((9, 16, 16), "f4"))
    succeed(pyramid, "x.npy", "--format", name, "--voxel-size", "1,0.5,0.5", "--unit", "um")
    _, image = open_image(name)
    assert {axis["unit"] for axis in image["axes"]} == {"micrometer"}
    placements = [dataset["coordinateTransformations"] for dataset in image["datasets"][:3]]
    assert [scale["scale"] for scale, _ in placements] == [[1, 0.5, 0.5], [1, 1, 1], [2, 2, 2]]
    assert [shift["translation"] for _, shift in placements] == [[0, 0, 0], [0, 0.25, 0.25], [0.5, 0.75, 0.75]]


@pytest.mark.parametrize(
    ("shape", "axes", "chunks", "most_files"),
    [
        ((1, 2, 1, 4096, 4096), "tczyx", (1, 1, 1, 512, 512), 210),
        ((130, 130, 130), "zyx", (64, 64, 64), 60),
        ((4, 1024, 1024), "zyx", (4, 256, 256), 50),
        ((100_000, 16), "yx", (16384, 16), 50),
        ((8, 8, 5000), "yxt", (256, 8, 8), 40),
    ],
)
def test_chunks_suit_the_shape(
    pyramid: Path, shape: tuple[int, ...], axes: str, chunks: tuple[int, ...], most_files: int
) -> None:
    np.save("x.npy", np.ones(shape, "u1"))
    succeed(pyramid, "x.npy", "--format", "ome-zarr", "--method", "max", "--axes", axes)
    group, _ = open_image("ome-zarr")
    assert group["0"].chunks == chunks
    assert len(contents(OUTPUT)) <= most_files
    assert all(level[...].all() for level in group.array_values())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("tile_bytes", [2000, 1 << 20])
@pytest.mark.parametrize(
    ("given", "chunks"), [("7", (1, 7, 7)), ("5,999", (1, 30, 5)), ("16,9,2", (2, 9, 16)), ("41,30,3", (3, 30, 41))]
)
def test_chunks_can_be_chosen(pyramid: Path, name: str, tile_bytes: int, given: str, chunks: tuple[int, ...]) -> None:
    x = random_array((41, 30, 3), "u2")
    np.save("x.npy", x)
    options = ("--method", "mean", "--axes", "xyc", "--tile-bytes", tile_bytes)
    succeed(pyramid, "x.npy", *options, "--format", name, "--chunks", given)
    group, _ = open_image(name)
    assert group["0"].chunks == chunks
    for level in range(7):
        np.testing.assert_array_equal(group[str(level)][...], pool(x, np.array([2, 2, 1]) ** level, "mean").T)


def test_a_chunk_too_large_to_hold_is_refused(pyramid: Path) -> None:
    sparse_volume((1025, 1024, 1024))
    result = run(pyramid, "x.npy", "--method", "mean", "--format", "ome-zarr", "--chunks", 2000)
    assert result.returncode == 2 and "more than 1 GiB" in result.stderr and not OUTPUT.exists()


def test_the_axes_of_a_nifti_array_keep_their_voxel_sizes(pyramid: Path) -> None:
    x = random_array((12, 10, 6, 2), "i2")
    np.save("x.npy", np.asfortranarray(x))
    succeed(pyramid, "x.npy", "--method", "mean", "--axes", "xyzt", "--voxel-size", "1,2,3", "--format", "ome-zarr")
    group, image = open_image("ome-zarr")
    assert image["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, 3, 2, 1]
    np.testing.assert_array_equal(group["0"][...], x.T)


def test_text_stays_text(pyramid: Path) -> None:
    np.save('a "b"\\.npy', random_array((4, 4), "f4"))
    result = run(pyramid, 'a "b"\\.npy', "--format", "ome-zarr", "--unit", '"}')
    assert "viewers may not know the unit" in result.stderr
    _, image = open_image("ome-zarr")
    assert image["name"] == 'a "b"\\' and image["axes"][0]["unit"] == '"}'


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMATS)
def test_the_preview_does_not_disturb_readers(pyramid: Path, name: str) -> None:
    np.save("x.npy", random_array((4, 4), "f4"))
    report = succeed(pyramid, "x.npy", "--format", name)
    assert Path(report.split()[-1]).read_bytes().startswith(b"\x89PNG")
    group, _ = open_image(name)
    assert sorted(key for key, _ in group.members(max_depth=None)) == ["0", "1", "2"]
    assert group["0"].nchunks_initialized == 1
