"""PyTorch's modules, on poolx's functions."""

from typing import Any, TypeVar

from torch import Tensor, nn

from . import _pools, _resampling

Model = TypeVar("Model", bound=nn.Module)

_WINDOW = ("kernel_size", "stride", "padding")
_RESIZING = ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor")
# For each module: its function, and the attributes that follow the input as that function's arguments.
_FUNCTIONS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "PixelShuffle": (_resampling.pixel_shuffle, ("upscale_factor",)),
    "PixelUnshuffle": (_resampling.pixel_unshuffle, ("downscale_factor",)),
    **dict.fromkeys(("Upsample", "UpsamplingNearest2d", "UpsamplingBilinear2d"), (_resampling.interpolate, _RESIZING)),
    **{
        f"{module}{count}d": (getattr(_pools, f"{function}{count}d"), attributes)
        for count in (1, 2, 3)
        for module, function, attributes in [
            ("MaxPool", "max_pool", (*_WINDOW, "dilation", "ceil_mode", "return_indices")),
            ("AvgPool", "avg_pool", (*_WINDOW, "ceil_mode", "count_include_pad", *["divisor_override"] * (count > 1))),
            ("LPPool", "lp_pool", ("norm_type", "kernel_size", "stride", "ceil_mode")),
            ("AdaptiveAvgPool", "adaptive_avg_pool", ("output_size",)),
            ("AdaptiveMaxPool", "adaptive_max_pool", ("output_size", "return_indices")),
            ("MaxUnpool", "max_unpool", _WINDOW),
        ]
    },
}


def _derive(name: str, function: Any, attributes: tuple[str, ...]) -> type:
    def forward(self: nn.Module, input: Tensor) -> Any:
        return function(input, *[getattr(self, attribute) for attribute in attributes])

    def unpool(self: nn.Module, input: Tensor, indices: Tensor, output_size: Any = None) -> Any:
        return function(input, indices, *[getattr(self, attribute) for attribute in attributes], output_size)

    return type(
        name, (getattr(nn, name),), {"forward": unpool if "Unpool" in name else forward, "__module__": __name__}
    )


_OURS = {getattr(nn, name): _derive(name, *how) for name, how in _FUNCTIONS.items()}
# Under their names, so that models can be pickled.
globals().update({ours.__name__: ours for ours in _OURS.values()})


def replace(model: Model) -> Model:
    """Makes the model's modules of these kinds run on poolx, in place. Their hooks and attributes stay.

    A subclass of yours, and an Upsample in a mode that poolx lacks, stay as they are.
    """
    for module in model.modules():
        if type(module) in _OURS and getattr(module, "mode", "nearest") in _resampling.METHODS:
            module.__class__ = _OURS[type(module)]
    return model
