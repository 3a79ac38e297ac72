"""TensorFlow, as traced graphs. It cannot take an output, so its times include the allocation."""

import os
from collections.abc import Callable

import tensorflow as tf
from rows import Routes, Row
from tensorflow import Tensor

tf.config.threading.set_intra_op_parallelism_threads(int(os.environ["OMP_NUM_THREADS"]))
tf.config.threading.set_inter_op_parallelism_threads(1)


def routes(row: Row) -> Routes:
    if row.op.startswith(("adaptive", "global")) or row.op in ("l2", "mode"):
        return
    axes = "DHW"[-len(row.spatial) :]
    layout = f"N{axes}C" if row.last else f"NC{axes}"
    # The rows' explicit padding gives the extents of SAME, and as much work.
    window = (row.window, row.stride, "VALID" if row.padding == "valid" else "SAME")

    def tensor(shape: list[int]) -> Tensor:
        values = tf.constant(row.random(shape))
        return tf.cast(values, tf.bfloat16) if row.dtype == "bf16" else values

    def pool(x: Tensor) -> Tensor:
        return (tf.nn.max_pool if "max" in row.op else tf.nn.avg_pool)(x, *window, data_format=layout)

    def gradient(x: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        y = pool(x)
        return y, tf.gradients(y, x, dy)[0]

    graphs: dict[str, Callable[[Tensor, Tensor, Tensor, Tensor], object]] = {
        "max": lambda x, b, dy, v: pool(x),
        "avg": lambda x, b, dy, v: pool(x),
        "max_train": lambda x, b, dy, v: gradient(x, dy),
        "avg_grad": lambda x, b, dy, v: gradient(x, dy)[1],
        "max_grad_grad": lambda x, b, dy, v: tf.gradients(gradient(x, dy)[1], dy, v),
        "bias_add": lambda x, b, dy, v: tf.nn.bias_add(x, b, layout),
        "bias_grad": lambda x, b, dy, v: tf.raw_ops.BiasAddGrad(out_backprop=x, data_format=layout),
        "space_to_depth": lambda x, b, dy, v: tf.nn.space_to_depth(x, row.window[0], layout),
        "bias_relu_max": lambda x, b, dy, v: pool(tf.nn.relu(tf.nn.bias_add(x, b, layout))),
        "bias_relu_avg": lambda x, b, dy, v: pool(tf.nn.relu(tf.nn.bias_add(x, b, layout))),
    }
    operands = (
        tensor(row.shape(row.spatial)),
        tensor([row.channels]),
        tensor(row.shape(row.pooled) if row.stride else [1]),
        tensor(row.shape(row.spatial) if row.op == "max_grad_grad" else [1]),
    )
    graph = tf.function(graphs[row.op], autograph=False).get_concrete_function(*operands)
    yield lambda: graph(*operands)
