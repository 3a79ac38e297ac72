"""The pyramid program, on files as NumPy writes them."""

import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pyramid_support import OUTPUT, Array, check_levels, contents, random_array, run, sparse_volume, succeed

CASES = [(dtype, method) for dtype in ("u1", "u2", "i2", "f4", "f8") for method in ("mean", "max")] + [
    (dtype, "mode") for dtype in ("u1", "u2", "i2", "u4", "u8")
]


def check_refused(cause: str, *command: object) -> None:
    result = run(*command)
    assert result.returncode in (1, 2)
    assert cause in result.stderr
    assert not OUTPUT.exists()


@pytest.mark.parametrize(("dtype", "method"), CASES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("fortran", [False, True])
@pytest.mark.parametrize("shape", [(9, 14, 67), (37, 130)])
def test_levels_equal_numpy(
    pyramid: Path, dtype: str, method: str, byte_order: str, fortran: bool, shape: tuple[int, ...]
) -> None:
    x = random_array(shape, byte_order + dtype, method)
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    succeed(pyramid, "x.npy", "--method", method)
    check_levels(x, method)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_format_versions(pyramid: Path, version: int) -> None:
    x = random_array((5, 6, 7), "u2")
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version=(version, 0))
    succeed(pyramid, "x.npy")
    check_levels(x, "mean")


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 1), (1, 9), (9, 1), (1, 5, 1), (6, 1, 3), (2, 2, 2)])
def test_extents_of_one(pyramid: Path, shape: tuple[int, ...]) -> None:
    x = random_array(shape, "i2")
    np.save("x.npy", x)
    succeed(pyramid, "x.npy")
    check_levels(x, "mean")


@pytest.mark.parametrize("tile_bytes", [64, 500, 3000, 9000])
def test_tiles_leave_no_seams(pyramid: Path, tile_bytes: int) -> None:
    np.save("x.npy", random_array((11, 21, 45), ">u2"))
    succeed(pyramid, "x.npy", "--output", "whole")
    succeed(pyramid, "x.npy", "--tile-bytes", tile_bytes)
    assert contents(OUTPUT) == contents(Path("whole"))


@pytest.mark.parametrize("method", ["mean", "max"])
def test_nan_and_infinity(pyramid: Path, method: str) -> None:
    x = random_array((8, 8, 40), "f4")
    x[4, 0, 0], x[4, 3, 9], x[1, 5, 30] = np.nan, np.inf, -np.inf
    np.save("x.npy", x)
    succeed(pyramid, "x.npy", "--method", method)
    check_levels(x, method)


def test_labels_default_to_mode(pyramid: Path) -> None:
    x = random_array((6, 7, 8), "u8", "mode")
    np.save("x.npy", x)
    succeed(pyramid, "x.npy")
    check_levels(x, "mode")


def test_phantom(pyramid: Path) -> None:
    report = succeed(pyramid)
    assert all(words in report for words in ("instruction set", "GB/s", "times as long"))
    phantom = np.load(OUTPUT / "phantom.npy")
    assert len(np.unique(phantom)) > 5
    check_levels(phantom, "mean")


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
    succeed(pyramid, "x.npy", "--tile-bytes", 1000)
    picture = np.asarray(Image.open(OUTPUT / "preview.png"))[4:, 4:, 0]
    for level in (x, np.load(OUTPUT / "level_1.npy")):
        height, width = middle(level).shape
        np.testing.assert_array_equal(picture[:height, :width], middle(level))
        picture = picture[:, width + 4 :]


@pytest.mark.parametrize(
    ("x", "cause"),
    [(np.zeros((2, 2), name), f"type is {name};") for name in ("float16", "int8", "int64", "complex64", "bool")]
    + [
        (np.zeros((2, 2), "U3"), "type is str;"),
        (np.zeros((2, 2), object), "type is object;"),
        (np.zeros((2, 2), "M8[s]"), "type is datetime64;"),
        (np.zeros((2, 2), [("a", "u1"), ("b", "f4")]), "type is structured;"),
        (np.zeros(()), "0-D"),
        (np.zeros(4), "1-D"),
        (np.zeros((2, 2, 2, 2)), "4-D"),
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
    check_refused("float64 is halved by mean or max, not by mode", pyramid, "x.npy", "--method", "mode")
    check_refused("cannot write to the folder x.npz/out", pyramid, "x.npy", "--output", "x.npz/out")
    os.truncate("x.npy", os.path.getsize("x.npy") - 1)
    check_refused("promises 128 bytes of data, but it holds 127", pyramid, "x.npy")


def test_help(pyramid: Path) -> None:
    assert succeed(pyramid, "--help").startswith("usage: pyramid")
    assert not OUTPUT.exists()


def test_a_new_pyramid_replaces_the_old_but_never_its_input(pyramid: Path) -> None:
    np.save("x.npy", random_array((40, 40), "u1"))
    succeed(pyramid, "x.npy")
    (OUTPUT / "notes.txt").touch()
    succeed(pyramid, "x.npy", "--levels", 2)
    before = contents(OUTPUT)
    assert sorted(before) == ["level_1.npy", "level_2.npy", "notes.txt", "preview.png"]
    assert "would replace the input" in run(pyramid, OUTPUT / "level_2.npy").stderr
    assert contents(OUTPUT) == before


def test_a_failed_write_leaves_things_as_they_were(pyramid: Path) -> None:
    np.save("x.npy", random_array((64, 64, 64), "u1"))
    limited = ("prlimit", "--fsize=10000", pyramid, "x.npy")
    check_refused("File too large", *limited)
    succeed(pyramid, "x.npy", "--method", "max")
    before = contents(OUTPUT)
    assert run(*limited).returncode == 1
    assert contents(OUTPUT) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_that_loads(pyramid: Path, stop: signal.Signals) -> None:
    sparse_volume((1024, 1024, 1024))
    # A shell has its background jobs ignore SIGINT, and the program would respect that.
    with subprocess.Popen(["env", "--default-signal", str(pyramid), "x.npy", "--tile-bytes", "64"]) as process:
        while process.poll() is None and not any(path.stat().st_size for path in OUTPUT.glob("*/level_1*")):
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == -stop
    if stop != signal.SIGKILL:
        assert not OUTPUT.exists()
        return
    [remnant] = OUTPUT.glob("*/*")
    assert remnant.suffix == ".partial" and not list(OUTPUT.glob("*.npy"))
    with pytest.raises(ValueError):
        np.load(remnant)


@pytest.mark.parametrize("shape", [(512, 512, 1024), (2, 8192, 16384), (2, 1 << 27)])
def test_memory_stays_far_below_the_input(pyramid: Path, shape: tuple[int, ...]) -> None:
    sparse_volume(shape)
    result = run("/usr/bin/time", "--format=%M", pyramid, "x.npy", "--levels", 1, "--no-check", "--threads", 2)
    assert result.returncode == 0
    assert int(result.stderr) < 96 * 1024


def test_progress_shows_only_on_a_terminal(pyramid: Path) -> None:
    np.save("x.npy", random_array((20, 20, 20), "u1"))
    assert run(pyramid, "x.npy").stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([pyramid, "x.npy", "--tile-bytes", "1000"], stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as output:
        shown = b""
        while b"100%" not in shown:
            shown += output.read(4096)
    assert shown.count(b"%") > 5
