"""The package on a GPU: poolx.torch against PyTorch on the CPU, and the plain ops against their tested CPU side."""

import contextlib

import poolx
import poolx.torch
import pytest
import torch
from poolx import _arrays, _core
from test_torch import CALLS, OURS
from torch.nn import functional
from torch.testing import assert_close


@pytest.fixture
def gpu(request):
    """Gives a context, which gives a function that takes a tensor to the GPU."""
    if request.config.getoption("--emulated-gpu"):
        return emulated_gpu
    if not (_core.has_cuda() and torch.cuda.is_available()):
        pytest.skip("no GPU")
    return real_gpu


@contextlib.contextmanager
def real_gpu():
    with torch.cuda.stream(torch.cuda.Stream()):
        yield torch.Tensor.cuda
    torch.cuda.synchronize()


@contextlib.contextmanager
def emulated_gpu():
    """Tells the compiled module that every tensor is on the first GPU."""
    memory, kept = _core.Memory, []

    def claimed(x):
        kept.append(x)
        return memory(x.data_ptr(), _arrays.type_named(x.dtype), x.shape, x.stride(), 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_core, "Memory", lambda *arguments: memory(*arguments[:-1], 0))
        patch.setattr(_core, "input", lambda x, layout: _core.borrow(claimed(x), layout))
        patch.setattr(_core, "assign", lambda y, e, stream: _core.assign_memory(claimed(y), e, 0, stream))
        yield torch.Tensor.clone


def sample(*shape, dtype=torch.float32, channels_last=False):
    x = torch.randint(-50, 100, shape, generator=torch.Generator().manual_seed(0))
    x = x > 0 if dtype is torch.bool else x.to(dtype)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x


def with_gradient(op, x):
    x = x.detach().requires_grad_()
    y = op(x)
    values = y[0] if isinstance(y, tuple) else y
    return y, torch.autograd.grad(values, x, sample(*values.shape).to(values) / 64)


@pytest.mark.parametrize("op", OURS, ids=lambda op: op.full_name)
def test_pytorchs_samples(gpu, op):
    name = op.name.removeprefix("nn.functional.")
    if "unpool" in name and op.variant_test_name != "grad":
        pytest.skip("PyTorch gives a gradient to what max_unpool overwrites too")
    samples = list(op.sample_inputs("cpu", torch.float32))
    for one in samples[:: max(len(samples) // 25, 1)]:
        if one.kwargs.get("mode") in ("bicubic", "lanczos", "inter-area") or one.kwargs.get("antialias"):
            continue

        def run(module, move, one=one):
            others = [move(a) if isinstance(a, torch.Tensor) else a for a in one.args]
            return with_gradient(lambda x: getattr(module, name)(x, *others, **one.kwargs), move(one.input))

        with gpu() as move:
            found = run(poolx.torch, move)
        expected = run(functional, torch.clone)
        assert_close(found, expected, check_device=False, msg=lambda text, one=one: f"{one.summary()}\n{text}")


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_types_and_formats(gpu, name, arguments, dtype, channels_last):
    x = sample(2, 8, 6, 8, dtype=dtype, channels_last=channels_last) / 64
    with gpu() as move:
        y, (dx,) = with_gradient(lambda x: getattr(poolx.torch, name)(x, *arguments), move(x))
    expected = with_gradient(lambda x: getattr(functional, name)(x, *arguments), x.double())
    tolerance = 16 * max(torch.finfo(dtype).eps, 1e-7)
    assert_close((y.double(), (dx.double(),)), expected, check_device=False, rtol=tolerance, atol=tolerance)
    assert (y.dtype, y.stride(1) == 1, dx.stride(1) == 1) == (dtype, channels_last, channels_last)


FOR_ANY_TYPE = [
    lambda x: poolx.max_pool(x, 3, 2, "same"),
    lambda x: poolx.min_pool(x, torch.eye(3, dtype=torch.bool).numpy(), 1),
    lambda x: poolx.argmax_pool(x, 2),
    lambda x: poolx.avg_pool(x, 3, 1, "same"),
    lambda x: poolx.sum_pool(x, 2),
    lambda x: poolx.median_pool(x, 3, 1, "same"),
    lambda x: poolx.mode_pool(x, 2),
    lambda x: poolx.global_max_pool(x),
    lambda x: poolx.channel_max_pool(x),
    lambda x: poolx.resize(x, (9, 5)),
    lambda x: poolx.extend(x, [(1, 2), (3, 0)], "reflect"),
    lambda x: poolx.space_to_depth(x, 2),
    lambda x: poolx.to_layout(x, "channels_last"),
    lambda x: poolx.concat_channels(x, x + 1, x),
    lambda x: poolx.where(x > 3, x * 2, 1),
    lambda x: poolx.cast(x, "int16"),
]
FOR_FLOATS = [
    lambda x: poolx.std_pool(x, 3),
    lambda x: poolx.lp_pool(x, 2, p=3),
    lambda x: poolx.nan_avg_pool(x, 2),
    lambda x: poolx.quantile_pool(x, 3, q=0.3, method="linear"),
    lambda x: poolx.correlate(x, (3, 2), weights=[[1, 2, 1], [-1, 1]]),
    lambda x: poolx.resize(poolx.tanh(x / 64), (9, 5), "linear"),
    lambda x: x - poolx.broadcast(poolx.global_avg_pool(x), x.shape),
    lambda x: poolx.grad(poolx.avg_pool(poolx.relu(v := poolx.variable(x)) * v, 3, 2), v, 1),
]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "float16", "float32", "float64"])
def test_the_plain_ops(gpu, dtype, channels_last):
    x = sample(2, 8, 6, 8, dtype=getattr(torch, dtype), channels_last=channels_last)
    for number, op in enumerate(FOR_ANY_TYPE + (FOR_FLOATS if dtype in ("float32", "float64") else [])):
        with gpu() as move:
            e = op(poolx.lazy(move(x), layout="channels_first"))
            assert "launch" in e.explain().lower()
            found = e.eval()
        expected = op(poolx.lazy(x, layout="channels_first")).eval()
        assert_close(found, expected, check_device=False, msg=lambda text, number=number: f"op {number}: {text}")


def test_devices_do_not_mix(gpu):
    with gpu() as move:
        x = poolx.lazy(move(sample(4, 4)))
    with pytest.raises(ValueError, match="GPU"):
        x + sample(4, 4)
