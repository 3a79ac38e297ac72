"""The package's own ops, against NumPy."""

import multiprocessing
import threading

import numpy as np
import poolx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def sample(shape, dtype="float32", seed=0):
    numbers = np.random.default_rng(seed).integers(-100, 100, shape)
    return numbers > 0 if dtype == "bool" else numbers.astype(dtype)


def windows(x, size=(3, 2), stride=2):
    """Of a 2-D array, with the taps along the last axis."""
    found = sliding_window_view(x, size)[::stride, ::stride]
    return found.reshape(*found.shape[:2], -1)


@pytest.mark.parametrize("dtype", TYPES)
def test_pools_take_every_type(dtype):
    x = sample((13, 40), dtype)
    taps = windows(x)
    assert_array_equal(poolx.max_pool(x, (3, 2), 2), taps.max(-1), strict=True)
    assert_array_equal(poolx.min_pool(x, (3, 2), 2), taps.min(-1), strict=True)
    assert_array_equal(poolx.median_pool(x, (3, 2), 2), np.sort(taps)[..., 2], strict=True)
    assert_array_equal(poolx.quantile_pool(x, (3, 2), 2, q=0.8), np.sort(taps)[..., 4], strict=True)
    assert_array_equal(poolx.mode_pool(x, (1, 2), 2, ties="first"), x[::2, ::2], strict=True)
    assert_array_equal(x.ravel()[poolx.argmax_pool(x, (3, 2), 2)], taps.max(-1))
    cross = np.array([[0, 1], [1, 1], [1, 0]], bool)
    assert_array_equal(poolx.max_pool(x, cross, 2), taps[..., cross.ravel()].max(-1), strict=True)
    assert_array_equal(poolx.resize(x, (26, 20)), x.repeat(2, 0)[:, ::2], strict=True)
    assert_array_equal(
        poolx.extend(x, [(1, 2), (3, 0)], "reflect"), np.pad(x, [(1, 2), (3, 0)], "reflect"), strict=True
    )
    if dtype != "bool":
        assert_array_equal(poolx.sum_pool(x, (3, 2), 2), taps.sum(-1), strict=True)
        assert_allclose(poolx.avg_pool(x, (3, 2), 2), taps.astype(float).mean(-1), rtol=1e-3, atol=0.51)


@pytest.mark.parametrize("source", TYPES)
def test_casts_keep_values_and_wrap_integers(source):
    x = sample(70, source)
    for target in TYPES:
        saturates = x.dtype.kind == "f" and np.dtype(target).kind == "u"
        with np.errstate(over="ignore"):
            expected = (x.clip(0) if saturates else x).astype(target)
        assert_array_equal(poolx.cast(x, target), expected, strict=True)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_arithmetic_is_in_the_operands_type(dtype):
    a, b = sample((5, 30), dtype), sample((5, 30), dtype, 1)
    x = poolx.lazy(a)
    assert_array_equal((x * b + 3 - x).eval(), a * b + 3 - a, strict=True)
    assert_array_equal(
        poolx.where((x < b) | (x >= 50), abs(x), 7).eval(), np.where((a < b) | (a >= 50), abs(a), 7), strict=True
    )
    assert_array_equal(poolx.clamp(a, 2, b), np.minimum(np.maximum(a, 2), b), strict=True)


def test_statistics():
    x = sample((13, 40), "float64")
    taps = windows(x)
    assert_allclose(poolx.std_pool(x, (3, 2), 2, ddof=1), taps.std(-1, ddof=1))
    assert_allclose(poolx.lp_pool(x, (3, 2), 2, p=3), np.linalg.norm(taps, 3, -1))
    assert_allclose(poolx.quantile_pool(x, (3, 2), 2, q=0.3, method="linear"), np.quantile(taps, 0.3, -1))
    assert_allclose(poolx.correlate(x, (3, 2), 2, weights=[[1, 2, 1], [-1, 1]]), taps @ [-1, 1, -2, 2, -1, 1])
    x[::3, ::2] = np.nan
    assert_allclose(poolx.nan_avg_pool(x, (3, 2), 2), np.nanmean(windows(x), -1))
    assert_array_equal(poolx.nan_min_pool(x, (3, 2), 2), np.nanmin(windows(x), -1))


def test_layouts_name_the_same_pools():
    last = sample((2, 8, 12, 16))
    first = last.transpose(0, 3, 1, 2)
    expected = last.reshape(2, 4, 2, 6, 2, 16).max((2, 4))
    assert_array_equal(poolx.max_pool(last, 2, layout="channels_last"), expected)
    found = poolx.max_pool(first, 2, layout="channels_first")
    assert_array_equal(found, expected.transpose(0, 3, 1, 2))
    assert found.strides[1] == 4
    assert_array_equal(poolx.to_layout(last, "channels_first", layout="channels_last"), first)
    assert_array_equal(
        poolx.concat_channels(first, -first, first, layout="channels_first"), np.concatenate([first, -first, first], 1)
    )
    assert_array_equal(poolx.channel_sum_pool(last, layout="channels_last"), last.sum(-1, keepdims=True))
    assert_array_equal(poolx.bias_add_grad(last, layout="channels_last"), last.sum((0, 1, 2)))
    assert_array_equal(
        poolx.bias_add(first, last[0, 0, 0], layout="channels_first"), first + last[0, 0, 0, :, None, None]
    )


def test_odd_arrays_give_what_plain_ones_do():
    x = sample((9, 20))
    expected = poolx.max_pool(x, 3, 1, "same")
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for odd in (np.asfortranarray(x), x.astype(">f4"), unaligned, x[::-1].copy()[::-1], x.tolist()):
        assert_array_equal(poolx.max_pool(odd, 3, 1, "same"), expected)
    out = np.empty((9, 20), ">f4")
    assert poolx.max_pool(x, 3, 1, "same", out=out) is out
    assert_array_equal(out, expected)
    assert poolx.max_pool(np.empty((0, 4)), 2).shape == (0, 2)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "max_pool: axis W: the window spans 9 but", lambda x: poolx.max_pool(x, (2, 9))),
        (ValueError, "a list has 3 values", lambda x: poolx.max_pool(x, (2, 2, 2))),
        (ValueError, "padding is 'full'", lambda x: poolx.max_pool(x, 2, padding="full")),
        (ValueError, "layout is 'nhwc'", lambda x: poolx.max_pool(x, 2, layout="nhwc")),
        (ValueError, "at most 64 bits", lambda x: poolx.max_pool(x, 2**70)),
        (ValueError, "has 0 axes", lambda x: poolx.max_pool(np.array(1.0), 2)),
        (ValueError, "read-only", lambda x: poolx.relu(x, out=np.broadcast_to(x, x.shape))),
        (ValueError, "overlaps", lambda x: poolx.max_pool(x, 3, 1, "same", out=x)),
        (ValueError, "holds float64 but must hold float32", lambda x: poolx.relu(x, out=x.astype(float))),
        (ValueError, "nothing is promoted", lambda x: poolx.lazy(x) + x.astype(float)),
        (ValueError, "would be truncated", lambda x: poolx.lazy(x.astype(int)) * 0.5),
        (ValueError, "floating-point", lambda x: poolx.var_pool(x.astype(int), 2)),
        (ValueError, "mask is empty", lambda x: poolx.max_pool(x, np.zeros((2, 2), bool))),
        (TypeError, "size is 2.5", lambda x: poolx.max_pool(x, 2.5)),
        (TypeError, "complex64", lambda x: poolx.max_pool(x.astype(np.complex64), 2)),
        (TypeError, "masked", lambda x: poolx.max_pool(np.ma.masked_less(x, 0), 2)),
        (TypeError, "no truth value", lambda x: bool(poolx.lazy(x) > 0)),
    ],
)
def test_bad_input_is_named(error, message, call):
    with pytest.raises(error, match=message):
        call(sample((4, 5)))


def test_a_lazy_chain_is_one_stage_and_keeps_its_arrays():
    x = sample((1, 8, 8, 16))
    y = poolx.max_pool(poolx.relu(poolx.lazy(x.copy()) * 2 - 1), 2, layout="channels_last")
    assert y.explain().count("Stage") == 1
    assert "permutation" not in y.explain()
    assert_array_equal(y.eval(), np.maximum(x * 2 - 1, 0).reshape(1, 4, 2, 4, 2, 16).max((2, 4)))


def test_a_long_loop_stays_lazy():
    y = poolx.lazy(np.zeros((1, 4, 1)))
    for _ in range(3000):
        y = y + 1
    assert_array_equal(poolx.global_sum_pool(y, layout="channels_last").eval(), [[[12000]]])


def test_gradients_agree_with_differences():
    x = np.random.default_rng(0).random((1, 2, 6, 7))

    def loss(e):
        pooled = poolx.min_pool(poolx.tanh(e), 2, 1) * poolx.nan_max_pool(e, 2, 1)
        return poolx.resize(poolx.concat_channels(pooled, poolx.std_pool(e, 2, 1)), (8, 4), "linear")

    v = poolx.variable(x, layout="channels_first")
    step = 1e-7 * np.random.default_rng(1).random(x.shape)
    ends = [loss(poolx.lazy(x + sign * step, layout="channels_first")).eval().sum() for sign in (1, -1)]
    assert_allclose((poolx.grad(loss(v), v, 1).eval() * step).sum(), (ends[0] - ends[1]) / 2, rtol=1e-5)
    assert_array_equal(poolx.max_pool_grad(np.array([1.0, 3, 3, 2]), 5, 4), [0, 5, 0, 0])
    assert_array_equal(poolx.max_pool_grad(np.array([1.0, 3, 3, 2]), 5, 4, all_ties=0), [0, 5, 5, 0])
    assert_array_equal(poolx.avg_pool_grad([4], np.array([2.0, 4]), 2), [1, 1, 2, 2])


def test_a_pyramid_takes_means_of_the_source():
    x = sample((3, 5, 8), "uint8")
    levels = poolx.multiscale(x, (1, 2, 2), "mean")
    assert [level.shape for level in levels] == [(3, 5, 8), (3, 3, 4), (3, 2, 2), (3, 1, 1)]
    assert_array_equal(levels[-1].ravel(), x.mean((1, 2)).round())
    assert len(poolx.multiscale(x, 2, "mode", levels=2)) == 2


def largest(seed):
    return float(poolx.max_pool(sample((2048, 2048), seed=seed), 8).max())


def test_threads_and_forked_children_finish():
    found = []
    threads = [threading.Thread(target=lambda: found.append(largest(0))) for _ in range(3)]
    for thread in threads:
        thread.start()
    found.append(largest(0))
    for thread in threads:
        thread.join()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert found + pool.map_async(largest, [1, 2]).get(60) == [99] * 6
