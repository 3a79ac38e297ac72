"""The MPI pyramid against the single process."""

from pathlib import Path

import numpy as np
import pytest
from pyramid_support import OUTPUT, contents, random_array, run, succeed

# Shared memory alone, so that no network interface is needed.
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader")


@pytest.fixture
def pyramid_mpi(pyramid: Path) -> Path:
    return pyramid.with_name("pyramid_mpi")


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize(
    ("shape", "dtype", "method", "fortran"),
    [((37, 23, 51), "f4", "mean", False), ((13, 70, 9), ">u8", "mode", True), ((3, 5), "u1", "max", False)],
)
def test_same_bytes(
    pyramid: Path, pyramid_mpi: Path, ranks: int, shape: tuple[int, ...], dtype: str, method: str, fortran: bool
) -> None:
    x = random_array(shape, dtype, method)
    np.save("x.npy", np.asfortranarray(x) if fortran else x)
    arguments = ("x.npy", "--method", method, "--axes", "zyx"[-x.ndim :], "--tile-bytes", 5000)
    succeed(pyramid, *arguments, "--output", "alone")
    report = succeed(*MPIRUN, "-n", ranks, pyramid_mpi, *arguments)
    assert report.count("instruction set") == 1
    assert contents(OUTPUT) == contents(Path("alone"))


@pytest.mark.parametrize(
    "options", [("--method", "mean", "--format", "ome-zarr"), ("--method", "mode", "--from-source")]
)
def test_same_bytes_with_other_options(pyramid: Path, pyramid_mpi: Path, options: tuple[str, ...]) -> None:
    np.save("x.npy", random_array((130, 70, 140), "u1", "mode"))
    arguments = ("x.npy", "--tile-bytes", 600_000, *options)
    succeed(pyramid, *arguments, "--output", "alone")
    succeed(*MPIRUN, "-n", 3, pyramid_mpi, *arguments)
    assert contents(OUTPUT) == contents(Path("alone"))


def test_phantom(pyramid: Path, pyramid_mpi: Path) -> None:
    succeed(pyramid, "--output", "alone")
    succeed(*MPIRUN, "-n", 2, pyramid_mpi)
    assert contents(OUTPUT) == contents(Path("alone"))


def test_a_bad_file_is_reported_once(pyramid_mpi: Path) -> None:
    np.save("x.npy", np.zeros(()))
    result = run(*MPIRUN, "-n", 3, pyramid_mpi, "x.npy")
    assert result.returncode != 0
    assert result.stderr.count("the array is 0-D") == 1
    assert not OUTPUT.exists()


@pytest.mark.parametrize("name", ["npy", "ome-zarr"])
def test_only_an_earlier_pyramid_is_replaced_and_only_if_asked(pyramid: Path, pyramid_mpi: Path, name: str) -> None:
    np.save("x.npy", random_array((70, 70), "f4"))
    succeed(pyramid, "x.npy", "--format", name, "--method", "max")
    (OUTPUT / "notes.txt").write_text("mine")
    before = contents(OUTPUT)
    command = (*MPIRUN, "-n", 3, pyramid_mpi, "x.npy", "--format", name)
    result = run(*command)
    assert result.returncode != 0 and result.stderr.count("is not empty") == 1
    assert contents(OUTPUT) == before
    succeed(*command, "--overwrite")
    succeed(pyramid, "x.npy", "--format", name, "--output", "alone")
    assert contents(OUTPUT) == contents(Path("alone")) | {"notes.txt": b"mine"}


def test_a_rank_that_cannot_see_the_input_ends_all(pyramid_mpi: Path) -> None:
    np.save("x.npy", random_array((8, 8), "f4"))
    Path("elsewhere").mkdir()
    program = (pyramid_mpi, "x.npy")
    result = run(*MPIRUN, "-n", 2, *program, ":", "-n", 1, "-wdir", "elsewhere", *program)
    assert result.returncode != 0
    assert "rank 2: cannot open x.npy" in result.stderr
    assert not OUTPUT.exists()


def test_a_rank_that_cannot_write_ends_all(pyramid_mpi: Path) -> None:
    # The limit must leave room for Open MPI's own shared memory.
    np.save("x.npy", np.zeros((8192, 8192), "u1"))
    program = (pyramid_mpi, "x.npy", "--method", "mean")
    result = run(*MPIRUN, "-n", 1, *program, ":", "-n", 1, "prlimit", f"--fsize={10 << 20}", *program)
    assert result.returncode != 0
    assert "rank 1: cannot write" in result.stderr
    assert not OUTPUT.exists()
