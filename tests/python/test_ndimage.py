"""poolx.ndimage against SciPy, on random arguments."""

import inspect

import numpy as np
import poolx.ndimage
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]


def random_call(name, random):
    rank = random.integers(1, 4)
    x = (random.random(random.integers(6, 20, rank)) * 250).astype(
        random.choice(["uint8", "int16", "float32", "float64"])
    )
    axes = random.permutation(rank)[: random.integers(1, rank + 1)].tolist()
    size = random.integers(1, 6, len(axes))
    accepted = inspect.signature(getattr(scipy.ndimage, name)).parameters
    given = {
        "axis": axes[0],
        "axes": axes,
        "size": int(size[0]) if "axis" in accepted else size.tolist(),
        "origin": int(random.integers(-1, 2)) * int(size.min() >= 3),
        "mode": str(random.choice(MODES)),
        "cval": float(random.integers(0, 3)),
        "output": random.choice([None, None, "float64", "int32"]),
        "sigma": random.random() * 2 + 0.1,
        "order": int(random.integers(0, 3)) if x.dtype.kind == "f" else 0,
        "weights": random.random(size[0]) - 0.3,
        "rank": -1 if size.prod() < 3 else 1,
        "percentile": random.random() * 200 - 100,
    }
    if "footprint" in accepted and rank > 1 and name != "rank_filter" and random.random() < 0.5:
        given.update(size=None, footprint=random.random(size) < 0.7, axes=sorted(axes))
        given["footprint"].flat[0] = True
    # SciPy writes the ranks of a 1-D array in the input's type, whatever the output's is.
    if (x.dtype.kind == "f" and given["output"] == "int32") or (
        rank == 1 and name in ("median_filter", "rank_filter", "percentile_filter")
    ):
        given["output"] = None
    return x, {key: value for key, value in given.items() if key in accepted}


@pytest.mark.parametrize("name", poolx.ndimage.__all__)
def test_signatures_and_results_are_scipys(name):
    ours, theirs = getattr(poolx.ndimage, name), getattr(scipy.ndimage, name)
    spelled = [[(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()] for f in (ours, theirs)]
    assert spelled[0] == spelled[1]
    random = np.random.default_rng(0)
    for _ in range(150):
        x, arguments = random_call(name, random)
        found, expected = ours(x, **arguments), theirs(x, **arguments)
        note = f"{x.dtype} {x.shape} {arguments}"
        if found.dtype.kind == "f":
            scale = max(250, abs(expected).max())
            assert_allclose(found, expected, 0, 16 * scale * np.finfo(found.dtype).eps, err_msg=note, strict=True)
        else:
            assert_array_equal(found, expected, err_msg=note, strict=True)


def test_the_output_may_be_the_input():
    x = np.random.default_rng(0).random((30, 30))
    expected = scipy.ndimage.median_filter(x, 5)
    assert poolx.ndimage.median_filter(x, 5, output=x) is x
    assert_array_equal(x, expected)


def test_what_is_not_supported_is_named():
    with pytest.raises(ValueError, match="structure"):
        poolx.ndimage.grey_erosion(np.ones(5), structure=[0, 1, 0])
    with pytest.raises(TypeError, match="complex"):
        poolx.ndimage.gaussian_filter(np.ones(5, complex), 1)
