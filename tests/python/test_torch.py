"""poolx.torch against PyTorch: on the samples of its own operator tests, and under its transforms."""

import pickle

import poolx
import poolx.torch
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

OURS = [op for op in op_db if op.name.removeprefix("nn.functional.") in poolx.torch.__all__]
CALLS = [
    ("max_pool2d", (3, 2, 1)),
    ("avg_pool2d", (3, 2, 1, True)),
    ("avg_pool2d", (2, 1, 0, False, True, 3)),
    ("lp_pool2d", (2, 2, 1, True)),
    ("adaptive_avg_pool2d", ((4, 3),)),
    ("adaptive_max_pool2d", ((4, None),)),
    ("interpolate", (None, 1.5, "bilinear")),
    ("interpolate", ((5, 14), None, "nearest")),
    ("pixel_shuffle", (2,)),
    ("pixel_unshuffle", (2,)),
]


def image(dtype=torch.float64):
    return torch.rand(2, 4, 6, 8, dtype=dtype, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("op", OURS, ids=lambda op: op.full_name)
def test_pytorchs_samples(op):
    name = op.name.removeprefix("nn.functional.")
    for sample in op.sample_inputs("cpu", torch.float32, requires_grad=True):
        arguments = (sample.input, *sample.args)
        if sample.kwargs.get("mode") in ("bicubic", "lanczos", "inter-area") or sample.kwargs.get("antialias"):
            with pytest.raises(ValueError, match="not supported"):
                poolx.torch.interpolate(*arguments, **sample.kwargs)
            continue
        results = [getattr(module, name)(*arguments, **sample.kwargs) for module in (poolx.torch, functional)]
        assert_close(*results, msg=lambda text, sample=sample: f"{sample.summary()}\n{text}")
        # PyTorch gives a gradient to what max_unpool overwrites too.
        if "unpool" not in name or op.variant_test_name == "grad":
            values = [y[0] if isinstance(y, tuple) else y for y in results]
            dy = torch.rand_like(values[0])
            assert_close(*(torch.autograd.grad(y, sample.input, dy) for y in values))


@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_derivatives_types_and_formats(name, arguments):
    ours, theirs = (
        lambda x, module=module: getattr(module, name)(x, *arguments) for module in (poolx.torch, functional)
    )
    x = image().requires_grad_()
    assert torch.autograd.gradcheck(ours, x, fast_mode=True)
    assert torch.autograd.gradgradcheck(ours, x, fast_mode=True)
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        x = image(dtype).to(memory_format=torch.channels_last).requires_grad_()
        y = ours(x)
        assert_close(y, theirs(x), rtol=0.02, atol=1e-5)
        assert y.is_contiguous(memory_format=torch.channels_last)
        assert torch.autograd.grad(y.sum(), x)[0].is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
def test_interpolation_takes_pytorchs_positions(mode):
    for extent in range(1, 50):
        x = torch.arange(float(extent)).expand(1, 4, 2, -1).to(memory_format=torch.channels_last)
        for arguments in [*({"size": (2, n)} for n in range(1, 70)), *({"scale_factor": f} for f in (1.01, 1.3, 2.02))]:
            assert_close(
                *(m.interpolate(x, mode=mode, **arguments) for m in (poolx.torch, functional)),
                msg=f"{extent} {arguments}",
            )


def test_the_registered_ops_pass_opcheck():
    x, window = image().requires_grad_(), [2, 2, 2, 2, 1, 1, 0, 0, 0, 0, 0]
    torch.library.opcheck(torch.ops.poolx.max_pool_with_winners.default, (x, window, [2, 4, 3, 4], False))
    torch.library.opcheck(
        torch.ops.poolx.linear.default, (x, None, "mean", window, [0.0], x.shape, [2, 4, 3, 4], True, False)
    )


def model():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(4, 8, 1),
        nn.MaxPool2d(3, 2, 1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.PixelShuffle(2),
    ]
    return nn.Sequential(*layers, nn.AvgPool2d(2), nn.LPPool2d(2, 2), nn.AdaptiveAvgPool2d(2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_replaced_model_compiles_and_trains(dynamic):
    ours, theirs = pickle.loads(pickle.dumps(poolx.torch.replace(model()))), model()
    assert all(type(layer).__module__.startswith("poolx") for layer in ours[1:])
    for run in (torch.compile(ours, fullgraph=True, dynamic=dynamic, backend="aot_eager"), theirs):
        run(image(torch.float32)).square().sum().backward()
    assert_close(ours[0].weight.grad, theirs[0].weight.grad)


def test_autocast_gives_pytorchs_types():
    volume = image(torch.bfloat16)
    with torch.autocast("cpu"):
        for name in ("max_pool2d", "avg_pool3d", "max_pool3d", "adaptive_max_pool3d"):
            assert getattr(poolx.torch, name)(volume, 2).dtype == getattr(functional, name)(volume, 2).dtype


def test_what_would_lose_a_derivative_raises():
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: poolx.torch.avg_pool2d(x, 2), (image(),), (image(),))
    with pytest.raises(TypeError, match="requires a gradient"):
        poolx.max_pool(image().requires_grad_(), 2)


def test_a_wild_index_is_refused():
    with pytest.raises(ValueError, match="not among the 4 cells"):
        poolx.torch.max_unpool1d(torch.ones(1, 2), torch.tensor([[0, 4]]), 2)


def test_the_plain_ops_take_and_give_tensors():
    x = image(torch.bfloat16).to(memory_format=torch.channels_last)
    assert_close(poolx.max_pool(x, 2, layout="channels_first"), functional.max_pool2d(x, 2), check_stride=True)


def pooled(batch):
    return poolx.torch.max_pool2d(batch[0], 64).sum()


def test_the_workers_of_a_data_loader_finish():
    images = torch.ones(2, 4, 1024, 1024)
    assert pooled(images) == 1024
    assert list(torch.utils.data.DataLoader(images, num_workers=2, collate_fn=pooled, timeout=60)) == [1024, 1024]
