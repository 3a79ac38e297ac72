"""Times the pyramid example on 512 MiB, beside cp."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np


def write_volume(path: Path) -> None:
    """Smooth shading with a little noise, which compresses about as a scan does."""
    generator = np.random.default_rng(0)
    volume = np.lib.format.open_memmap(path, "w+", np.uint8, (512, 1024, 1024))
    y, x = np.mgrid[:1024, :1024]
    for z, plane in enumerate(volume):
        plane[:] = 120 + 100 * np.sin(x / 90 + z / 70) * np.cos(y / 110) + generator.integers(0, 8, plane.shape)
    volume.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the pyramid example")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as scratch:
        source, folder = Path(scratch) / "volume.npy", Path(scratch) / "out"
        write_volume(source)
        pyramid = (program, source, "--method", "mean", "--output", folder, "--format")
        contestants: dict[str, tuple[str | Path, ...]] = {
            "cp and sync": ("sh", "-c", 'cp --reflink=never "$0" "$1" && sync --file-system "$1"', source, folder),
            ".npy levels": (*pyramid, "npy"),
            "OME-Zarr": (*pyramid, "ome-zarr"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contestants}
        peaks = dict.fromkeys(contestants, 0)
        for _ in range(3):
            for name, command in contestants.items():
                folder.mkdir()
                os.sync()
                start = time.perf_counter()
                result = subprocess.run(("/usr/bin/time", "--format=%M", *command), check=True, capture_output=True)
                seconds[name].append(time.perf_counter() - start)
                peaks[name] = max(peaks[name], int(result.stderr))
                shutil.rmtree(folder)
        for name, times in seconds.items():
            print(f"{name}: {statistics.median(times):.2f} s, {peaks[name] / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
