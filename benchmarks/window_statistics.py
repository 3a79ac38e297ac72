"""Times the rows of window_statistics.cpp beside OpenCV, SciPy, bottleneck and TensorStore."""

import argparse
import os
import subprocess
from collections.abc import Callable
from functools import partial

import bottleneck
import cv2
import numpy as np
import tensorstore
from report import figure
from rows import Array
from run import build, milliseconds
from scipy import ndimage

COMPARED = {
    "min_and_max": "two pools",
    "welford_1000": "a window of 30",
    "reducer_on_half": "float",
    "var_1000": "a window of 30",
    "var": "the mean",
    "median": "the maximum",
    "extend": "the pool alone",
    "pyr_down": "the mean",
    "mode_9": "8 x 8",
    "mode_first": "no options",
    "as_xexpression": "to_xtensor",
    "from_xexpression": "a temporary",
}


def variance(x: Array, size: int) -> Array:
    """The usual formula, which is the quickest though it cancels."""
    mean = cv2.blur(x, (size, size))
    return np.asarray(cv2.sqrBoxFilter(x, cv2.CV_32F, (size, size)) - mean * mean)


def peers() -> dict[str, tuple[str, Callable[[], object]]]:
    generator = np.random.default_rng(0)
    x = generator.random((2048, 2048), np.float32)
    images: dict[str, Array] = {"float": x, "uint8": (256 * x).astype(np.uint8)}
    volume = generator.random((128, 128, 128), np.float32)
    series = generator.random(100_000, np.float32)
    halved = tensorstore.downsample(tensorstore.array(volume), [2, 2, 2], "median")
    found: dict[str, tuple[str, Callable[[], object]]] = {
        "welford_1000": ("bottleneck", partial(bottleneck.move_std, series, 1000)),
        "var_15": ("OpenCV", partial(variance, x, 15)),
        "var_51": ("OpenCV", partial(variance, x, 51)),
        "var_1000": ("bottleneck", partial(bottleneck.move_var, series, 1000)),
        "median_15_uint8": ("OpenCV", partial(cv2.medianBlur, images["uint8"], 15)),
        "median_15_float": ("SciPy", partial(ndimage.median_filter, x, 15)),
        "median_3x3x3": ("SciPy", partial(ndimage.median_filter, volume, 3)),
        "median_2x2x2": ("TensorStore", lambda: halved.read().result()),
        "pyr_down": ("OpenCV", partial(cv2.pyrDown, x, cv2.pyrDown(x))),
    }
    for name, image in images.items():
        for size in (3, 5):
            found[f"median_{size}_{name}"] = ("OpenCV", partial(cv2.medianBlur, image, size, image.copy()))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on the row")
    program = build("poolx_window_statistics", avx2=False, baseline=None)
    cv2.setNumThreads(2)
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "true"}
    command = [str(program), parser.parse_args().filter]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment, text=True)
    routes = peers()
    print("row\tpoolx ms\tover\tlead")
    for line in output.stdout.splitlines()[1:]:
        label, own, compared, _ = line.split("\t")
        over = f"{float(own) / float(compared):.2f} of {COMPARED.get(label) or COMPARED[label.split('_')[0]]}"
        lead = f"{milliseconds(routes[label][1]) / float(own):.2f}, {routes[label][0]}" if label in routes else "-"
        print(label, figure(float(own)), over, lead, sep="\t", flush=True)


if __name__ == "__main__":
    main()
