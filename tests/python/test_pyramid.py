"""The pyramid program, on files as NumPy writes them."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pyramid_support import (
    OUTPUT,
    Array,
    check_levels,
    check_refused,
    contents,
    random_array,
    run,
    sparse_volume,
    succeed,
)

TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "b1")
METHODS = ("mean", "max", "min", "mode", "median")
CASES = [(dtype, method) for dtype in TYPES for method in METHODS if (dtype, method) != ("b1", "mean")]


@pytest.mark.parametrize(("dtype", "method"), CASES)
@pytest.mark.parametrize(("shape", "byte_order", "fortran"), [((5, 6, 67), "<", False), ((37, 30), ">", True)])
def test_levels_equal_numpy(
    pyramid: Path, dtype: str, method: str, byte_order: str, fortran: bool, shape: tuple[int, ...]
) -> None:
    x = random_array(shape, byte_order + dtype, method)
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    tile_bytes = 4000 if fortran else 1 << 20
    succeed(pyramid, "x.npy", "--method", method, "--axes", "zyx"[-x.ndim :], "--check", "--tile-bytes", tile_bytes)
    check_levels(x, method)


@pytest.mark.parametrize("fortran", [False, True])
@pytest.mark.parametrize(
    ("shape", "options", "factors"),
    [
        ((77,), (), (2,)),
        ((9, 14, 3), ("--axes", "yxc"), (2, 2, 1)),
        ((2, 5, 6, 7), ("--axes", "czyx"), (1, 2, 2, 2)),
        ((2, 3, 5, 6, 7), ("--axes", "tczyx", "--factor", "1,2,3"), (1, 1, 1, 2, 3)),
        ((9, 2, 11), ("--axes", "xty", "--factor", "4,1,3", "--tile-bytes", 64), (4, 1, 3)),
    ],
)
def test_axes_and_factors(
    pyramid: Path, fortran: bool, shape: tuple[int, ...], options: tuple[object, ...], factors: tuple[int, ...]
) -> None:
    x = random_array(shape, "u1")
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    assert run(pyramid, "x.npy", "--method", "mean", *options).stderr == ""
    check_levels(x, "mean", factors)


@pytest.mark.parametrize("dtype", [name for name in TYPES if name[0] in "ui"])
def test_integers_need_a_method(pyramid: Path, dtype: str) -> None:
    np.save("x.npy", np.array([[0, 10], [0, 10]], dtype))
    check_refused("--method mean for intensities, or --method mode for labels", pyramid, "x.npy")


@pytest.mark.parametrize(("dtype", "method"), [("f2", "mean"), ("f4", "mean"), ("f8", "mean"), ("b1", "mode")])
def test_other_types_need_no_method(pyramid: Path, dtype: str, method: str) -> None:
    x = random_array((9, 9, 10), dtype)
    np.save("x.npy", x)
    succeed(pyramid, "x.npy")
    check_levels(x, method)


@pytest.mark.parametrize("shape", [(2, 64, 64), (9, 8, 9), (9, 9, 1), (128, 96, 24, 2), (9,) * 4, (9,) * 5])
def test_possible_channels_or_time_need_axes(pyramid: Path, shape: tuple[int, ...]) -> None:
    np.save("x.npy", np.zeros(shape, "u1"))
    check_refused("name each in order, as in --axes", pyramid, "x.npy", "--method", "mean")
    assert all(option in run(pyramid, "x.npy").stderr for option in ("--axes", "--method"))


@pytest.mark.parametrize(("dtype", "options"), [("b1", ()), ("u2", ("--method", "mode"))])
def test_a_thin_mask_keeps_its_share(pyramid: Path, dtype: str, options: tuple[str, ...]) -> None:
    y, x = np.mgrid[:1024, :1024]
    vessels = (y + 9 * np.sin(x / 97)) % 29.3 < 5
    np.save("x.npy", vessels.astype(dtype))
    succeed(pyramid, "x.npy", *options)
    for level in range(1, 5):
        assert np.load(OUTPUT / f"level_{level}.npy").mean() == pytest.approx(vessels.mean(), rel=0.15)
    succeed(pyramid, "x.npy", *options, "--ties", "smallest", "--output", "worn")
    assert np.load("worn/level_4.npy").mean() < vessels.mean() / 10


@pytest.mark.parametrize("tile_bytes", [64, 1 << 20])
def test_a_mean_is_that_of_the_input(pyramid: Path, tile_bytes: int) -> None:
    np.save("x.npy", np.arange(670, dtype="f4"))
    succeed(pyramid, "x.npy", "--tile-bytes", tile_bytes)
    assert np.load(OUTPUT / "level_10.npy") == [334.5]
    counts = np.tile(np.array([[0, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 0], [1, 0, 0, 1]], "u2"), (8, 8))
    np.save("x.npy", counts)
    succeed(pyramid, "x.npy", "--overwrite", "--method", "mean", "--tile-bytes", tile_bytes)
    assert np.load(OUTPUT / "level_5.npy") == [[1]]


@pytest.mark.parametrize("tile_bytes", [300, 1 << 20])
@pytest.mark.parametrize("fortran", [False, True])
@pytest.mark.parametrize("from_source", [False, True])
def test_labels(pyramid: Path, tile_bytes: int, fortran: bool, from_source: bool) -> None:
    x = np.random.default_rng(1).integers(0, 40, (7, 9, 21), "u2") // 2 * 2 % 30
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    options = ("--axes", "zyx", "--overwrite", "--tile-bytes", tile_bytes, "--check", *["--from-source"][:from_source])
    command = (pyramid, "x.npy", *options, "--method")
    succeed(*command, "mode", "--ignore", 0, "--ties", "smallest")
    check_levels(x, "mode", from_source=from_source, ignore=0, ties="smallest")
    for method in ("mode", "median"):
        succeed(*command, method)
        check_levels(x, method, from_source=from_source)


def test_finer_axes_are_halved_first(pyramid: Path) -> None:
    np.save("x.npy", random_array((8, 32, 32), "u1"))
    succeed(pyramid, "x.npy", "--method", "mean", "--axes", "zyx", "--voxel-size", "4,1,1")
    shapes = [np.load(OUTPUT / f"level_{level}.npy").shape for level in range(1, 6)]
    assert shapes == [(8, 16, 16), (8, 8, 8), (4, 4, 4), (2, 2, 2), (1, 1, 1)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--axes", "zyx"), "--axes names 3 axes, but the array is 4 x 5"),
        (("--axes", "yy"), "each at most once, not 'yy'"),
        (("--axes", "tc"), "none of z, y and x"),
        (("--factor", "1,2,2"), "--factor has 3 values"),
        (("--factor", "1"), "--factor is 1 on every axis"),
        (("--axes", "cx", "--factor", "2,2"), "must be 1 for the axis c"),
        (("--axes", "cx", "--format", "ome-zarr"), "OME-Zarr needs two or three"),
        (("--chunks", "2"), "--chunks needs --format ome-zarr"),
        (("--format", "ome-zarr", "--chunks", "2,2,2"), "--chunks has 3 values"),
        (("--format", "ome-zarr", "--chunks", "0"), "--chunks"),
        (("--ignore", "0"), "need --method mode"),
        (("--method", "mode", "--ignore", "-1"), "is not one of uint8"),
    ],
)
def test_options_that_do_not_suit_the_input(pyramid: Path, options: tuple[str, ...], cause: str) -> None:
    np.save("x.npy", random_array((4, 5), "u1"))
    check_refused(cause, pyramid, "x.npy", "--method", "mean", *options)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_format_versions(pyramid: Path, version: int) -> None:
    x = random_array((5, 6), "f4")
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version=(version, 0))
    succeed(pyramid, "x.npy")
    check_levels(x, "mean")


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 1), (1, 9), (9, 1), (1, 5, 1), (6, 1, 3), (2, 2, 2)])
def test_extents_of_one(pyramid: Path, shape: tuple[int, ...]) -> None:
    x = random_array(shape, "i2")
    np.save("x.npy", x)
    succeed(pyramid, "x.npy", "--method", "mean", "--axes", "zyx"[-x.ndim :])
    check_levels(x, "mean")


@pytest.mark.parametrize("tile_bytes", [64, 500, 3000, 9000])
def test_tiles_leave_no_seams(pyramid: Path, tile_bytes: int) -> None:
    np.save("x.npy", random_array((11, 21, 45), ">u2"))
    succeed(pyramid, "x.npy", "--method", "mean", "--output", "whole")
    succeed(pyramid, "x.npy", "--method", "mean", "--tile-bytes", tile_bytes)
    assert contents(OUTPUT) == contents(Path("whole"))


@pytest.mark.parametrize("tile_bytes", [500, 1 << 20])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("options", [("mean",), ("max",), ("min",), ("median",), ("median", "--from-source")])
def test_nan_is_skipped(pyramid: Path, tile_bytes: int, dtype: str, options: tuple[str, ...]) -> None:
    x = random_array((17, 18, 40), dtype)
    x[np.random.default_rng(1).random(x.shape) < 0.14] = np.nan
    x[:9, :16, :16] = np.nan
    np.save("x.npy", x)
    succeed(pyramid, "x.npy", "--check", "--tile-bytes", tile_bytes, "--method", *options)
    check_levels(x, options[0], from_source=len(options) > 1)


@pytest.mark.parametrize("tile_bytes", [500, 1 << 20])
@pytest.mark.parametrize("method", ["mean", "max"])
def test_infinities_are_not_skipped(pyramid: Path, method: str, tile_bytes: int) -> None:
    x = random_array((9, 9, 80), "f4")
    x[4, 0, 0], x[4, 3, 9], x[1, 5, 30] = np.nan, np.inf, -np.inf
    np.save("x.npy", x)
    succeed(pyramid, "x.npy", "--method", method, "--tile-bytes", tile_bytes)
    check_levels(x, method)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_mean_of_the_largest_values_is_finite(pyramid: Path, dtype: str) -> None:
    x = np.full((64, 64), np.finfo(dtype).max, dtype)
    x[::2, ::2] = np.nan
    np.save("x.npy", x)
    succeed(pyramid, "x.npy")
    for level in range(1, 7):
        np.testing.assert_allclose(np.load(OUTPUT / f"level_{level}.npy"), x[1, 1], rtol=float(np.finfo(dtype).eps))


def test_phantom(pyramid: Path) -> None:
    report = succeed(pyramid)
    assert all(words in report for words in ("instruction set", "GB/s", "times as long"))
    phantom = np.load(OUTPUT / "phantom.npy")
    assert len(np.unique(phantom)) > 5
    assert np.load(OUTPUT / "level_9.npy") == np.rint(phantom.mean())


@pytest.mark.parametrize("fortran", [False, True])
@pytest.mark.parametrize("shape", [(7, 30, 41), (30, 41), (30, 2051)])
def test_preview_shows_the_middle_slices(pyramid: Path, fortran: bool, shape: tuple[int, ...]) -> None:
    def middle(level: Array) -> Array:
        step = -(-shape[-1] // 1024)
        plane: Array = level[len(level) // 2] if level.ndim == 3 else level
        return plane[::step, ::step]

    x = random_array(shape, "u1")
    middle(x)[0, :2] = 0, 255  # Makes the grey scale the identity.
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    succeed(pyramid, "x.npy", "--method", "mean", "--axes", "zyx"[-x.ndim :], "--tile-bytes", 1000)
    picture = np.asarray(Image.open(OUTPUT / "preview.png"))[4:, 4:, 0]
    for level in (x, np.load(OUTPUT / "level_1.npy")):
        height, width = middle(level).shape
        np.testing.assert_array_equal(picture[:height, :width], middle(level))
        picture = picture[:, width + 4 :]


@pytest.mark.parametrize(
    ("x", "cause"),
    [(np.zeros((2, 2), name), f"type is {name};") for name in ("complex64", "complex128")]
    + [
        (np.zeros((2, 2), "U3"), "type is str;"),
        (np.zeros((2, 2), object), "type is object;"),
        (np.zeros((2, 2), "M8[s]"), "type is datetime64;"),
        (np.zeros((2, 2), [("a", "u1"), ("b", "f4")]), "type is structured;"),
        (np.zeros(()), "0-D"),
        (np.zeros((2,) * 6), "6-D"),
        (np.zeros((3, 0, 2)), "empty: its shape is 3 x 0 x 2"),
    ],
)
def test_unsupported_arrays(pyramid: Path, x: Array, cause: str) -> None:
    np.save("x.npy", x)
    check_refused(cause, pyramid, "x.npy")


def test_bad_files(pyramid: Path) -> None:
    check_refused("cannot open x.npy: No such file", pyramid, "x.npy")
    check_refused(". is not a regular file", pyramid, ".")
    np.savez("x.npz", np.zeros((2, 2)))
    check_refused("zip archive", pyramid, "x.npz")
    np.save("x.npy", np.zeros((4, 4)))
    np.save("mask.npy", np.zeros((4, 4), bool))
    check_refused("bool is pooled by max, min, mode or median, not by mean", pyramid, "mask.npy", "--method", "mean")
    check_refused("cannot write to the folder x.npz/out", pyramid, "x.npy", "--output", "x.npz/out")
    os.truncate("x.npy", os.path.getsize("x.npy") - 1)
    check_refused("promises 128 bytes of data, but it holds 127", pyramid, "x.npy")


def test_help(pyramid: Path) -> None:
    assert succeed(pyramid, "--help").startswith("usage: pyramid")
    assert not OUTPUT.exists()


@pytest.mark.parametrize("shape", [(512, 512, 1024), (2, 8192, 16384), (2, 1 << 27)])
def test_memory_stays_far_below_the_input(pyramid: Path, shape: tuple[int, ...]) -> None:
    sparse_volume(shape)
    options = ("--method", "mean", "--axes", "zyx"[-len(shape) :], "--levels", 1, "--threads", 2)
    result = run("/usr/bin/time", "--format=%M", pyramid, "x.npy", *options)
    assert result.returncode == 0
    assert int(result.stderr) < 96 * 1024


@pytest.mark.parametrize(("dtype", "method"), [case for case in CASES if case[1] in ("mode", "median")])
def test_from_source_in_blocks_larger_than_a_tile(pyramid: Path, dtype: str, method: str) -> None:
    x = np.random.default_rng(2).choice(random_array((150,), dtype), (260, 270))
    np.save("x.npy", x)
    succeed(pyramid, "x.npy", "--method", method, "--from-source", "--factor", 20, "--tile-bytes", 4000)
    check_levels(x, method, 20, from_source=True)


@pytest.mark.parametrize("method", ["median", "mode"])
def test_from_source_needs_no_memory_for_each_distinct_value(pyramid: Path, method: str) -> None:
    x = np.random.default_rng(3).permutation(1 << 21).astype("f4").reshape(128, 128, 128)
    np.save("x.npy", x)
    options = ("--method", method, "--from-source", "--factor", 16, "--threads", 2)
    result = run("/usr/bin/time", "--format=%M", pyramid, "x.npy", *options)
    assert np.load(OUTPUT / "level_2.npy") == ((1 << 20) - 1 if method == "median" else x[0, 0, 0])
    assert int(result.stderr) < 64 * 1024


def test_progress_shows_only_on_a_terminal(pyramid: Path) -> None:
    np.save("x.npy", random_array((20, 20, 20), "f2"))
    assert run(pyramid, "x.npy").stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([pyramid, "x.npy", "--output", "shown", "--tile-bytes", "1000"], stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as output:
        shown = b""
        while b"100%" not in shown:
            shown += output.read(4096)
    assert shown.count(b"%") > 5
