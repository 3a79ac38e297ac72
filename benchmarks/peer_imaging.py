"""OpenCV, SciPy and tinybrain, on the rows that are images and volumes."""

import importlib
import os

import numpy as np
from rows import Routes, Row


def is_picture(row: Row) -> bool:
    return row.last and row.channels <= 4 and row.op in ("max", "avg", "mode")


def opencv(row: Row) -> Routes:
    if not is_picture(row) or len(row.spatial) != 2:
        return
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(int(os.environ["OMP_NUM_THREADS"]))
    images = row.random(row.shape(row.spatial))
    filtered = np.empty_like(images[0])
    pooled = np.empty(row.shape(row.pooled)[1:], images.dtype)
    element = np.ones(row.window, np.uint8)
    anchor = (row.pads[1][0], row.pads[0][0])

    def run() -> None:
        for image in images:
            if row.op == "max":
                cv2.dilate(image, element, filtered, anchor)
            else:
                cv2.blur(image, row.window[::-1], filtered, anchor)
            if row.stride != [1, 1]:
                cv2.resize(filtered, row.pooled[::-1], pooled, interpolation=cv2.INTER_NEAREST)

    yield run


def scipy(row: Row) -> Routes:
    if not is_picture(row) or set(row.stride) != {1}:
        return
    ndimage = importlib.import_module("scipy.ndimage")
    x = row.random(row.shape(row.spatial))
    y = np.empty_like(x)
    slide = ndimage.maximum_filter if row.op == "max" else ndimage.uniform_filter
    yield lambda: slide(x, [1, *row.window, 1], output=y)


def tinybrain(row: Row) -> Routes:
    if not is_picture(row) or row.window != [2, 2, 2] or row.stride != row.window:
        return
    module = importlib.import_module("tinybrain")
    # It works in Fortran order, which the transpose has.
    volume = row.random(row.spatial).T
    names = {
        "max": "downsample_with_max_pooling",
        "avg": "downsample_with_averaging",
        "mode": "downsample_segmentation",
    }
    yield lambda: getattr(module, names[row.op])(volume, (2, 2, 2))
