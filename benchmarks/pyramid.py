"""Times the pyramid example on 512 MiB beside cp, and as OME-Zarr beside a script with TensorStore."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorstore


def write_volume(path: Path) -> None:
    """Smooth shading with a little noise, which compresses about as a scan does."""
    generator = np.random.default_rng(0)
    volume = np.lib.format.open_memmap(path, "w+", np.uint8, (512, 1024, 1024))
    y, x = np.mgrid[:1024, :1024]
    for z, plane in enumerate(volume):
        plane[:] = 120 + 100 * np.sin(x / 90 + z / 70) * np.cos(y / 110) + generator.integers(0, 8, plane.shape)
    volume.flush()


def with_tensorstore(source: Path, folder: Path) -> None:
    """The same chunks and compression; each level is made from the one before, as is usual."""
    level = np.load(source, mmap_mode="r")
    for number in range(11):
        metadata = {
            "shape": level.shape,
            "data_type": "uint8",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [min(n, 64) for n in level.shape]}},
            "codecs": [{"name": "bytes"}, {"name": "zstd", "configuration": {"level": 1}}],
        }
        spec = {"driver": "zarr3", "kvstore": f"file://{folder}/{number}", "metadata": metadata}
        context = tensorstore.Context({"file_io_sync": False})
        array = tensorstore.open(spec, create=True, context=context).result()
        array.write(level).result()
        level = tensorstore.downsample(array, [2, 2, 2], "mean")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the pyramid example")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as scratch:
        source, folder = Path(scratch) / "volume.npy", Path(scratch) / "out"
        write_volume(source)

        def command(*words: str | Path) -> Callable[[], object]:
            return lambda: subprocess.run(words, check=True, capture_output=True)

        contestants: dict[str, Callable[[], object]] = {
            "cp": command("cp", "--reflink=never", source, folder),
            ".npy levels": command(program, source, "--output", folder),
            "OME-Zarr": command(program, source, "--output", folder, "--format", "ome-zarr"),
            "TensorStore": lambda: with_tensorstore(source, folder),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contestants}
        for _ in range(3):
            for name, run in contestants.items():
                folder.mkdir()
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
                shutil.rmtree(folder)
        for name, times in seconds.items():
            print(f"{name}: {statistics.median(times):.2f} s")
        for name in ("npy", "ome-zarr"):
            measured = ("/usr/bin/time", "--format=%M", program, source, "--output", folder, "--format", name)
            peak = int(subprocess.run(measured, check=True, capture_output=True).stderr) / 1024
            print(f"peak memory, {name}: {peak:.0f} MiB")


if __name__ == "__main__":
    main()
