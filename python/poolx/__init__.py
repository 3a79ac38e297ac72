"""Fast and exact pooling, filtering and resizing, with drop-ins in `poolx.torch` and `poolx.ndimage`."""

import importlib
from types import ModuleType

from . import _core
from ._arguments import pad
from ._gradients import (
    avg_pool_grad,
    bias_add_grad,
    grad,
    max_pool_grad,
    max_pool_grad_from_winners,
    max_pool_grad_grad,
    max_pool_with_winners,
    sum_pool_grad,
    variable,
)
from ._lazy import Lazy, lazy
from ._maps import (
    abs,
    bias_add,
    cast,
    clamp,
    equal,
    exp,
    less,
    log,
    maximum,
    minimum,
    per_channel,
    pow,
    relu,
    round,
    sigmoid,
    silu,
    sqrt,
    tanh,
    where,
)
from ._moves import (
    broadcast,
    channels,
    concat_channels,
    depth_to_space,
    extend,
    resize,
    slice,
    space_to_depth,
    to_layout,
)
from ._multiscale import multiscale
from ._pools import (
    adaptive_avg_pool,
    adaptive_max_pool,
    argmax_pool,
    avg_pool,
    channel_avg_pool,
    channel_max_pool,
    channel_sum_pool,
    correlate,
    global_avg_pool,
    global_max_pool,
    global_sum_pool,
    lp_pool,
    max_pool,
    max_unpool,
    median_pool,
    min_pool,
    mode_pool,
    nan_avg_pool,
    nan_max_pool,
    nan_min_pool,
    quantile_pool,
    std_pool,
    sum_pool,
    var_pool,
    weighted_avg_pool,
)

__version__: str = _core.version
# fmt: off
__all__ = [
    "Lazy", "abs", "adaptive_avg_pool", "adaptive_max_pool", "argmax_pool", "avg_pool", "avg_pool_grad", "bias_add",
    "bias_add_grad", "broadcast", "cast", "channel_avg_pool", "channel_max_pool", "channel_sum_pool", "channels",
    "clamp", "concat_channels", "correlate", "depth_to_space", "equal", "exp", "extend", "global_avg_pool",
    "global_max_pool", "global_sum_pool", "grad", "lazy", "less", "log", "lp_pool", "max_pool", "max_pool_grad",
    "max_pool_grad_from_winners", "max_pool_grad_grad", "max_pool_with_winners", "max_unpool", "maximum", "median_pool",
    "min_pool", "minimum", "mode_pool", "multiscale", "nan_avg_pool", "nan_max_pool", "nan_min_pool", "pad",
    "per_channel", "pow", "quantile_pool", "relu", "resize", "round", "sigmoid", "silu", "slice", "space_to_depth",
    "sqrt", "std_pool", "sum_pool", "sum_pool_grad", "tanh", "to_layout", "var_pool", "variable", "weighted_avg_pool",
    "where",
]
# fmt: on


def __getattr__(name: str) -> ModuleType:
    """The drop-ins are imported only by those who use them."""
    if name in ("ndimage", "torch"):
        return importlib.import_module(f"poolx.{name}")
    raise AttributeError(f"module 'poolx' has no attribute {name!r}")
