"""ONNX Runtime, with its input and output bound beforehand. Its operators take channels first."""

import os
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, helper, numpy_helper
from rows import Routes, Row


def nodes_of(row: Row) -> list[NodeProto]:
    def pool(kind: str, source: str) -> NodeProto:
        pads = [pad[side] for side in (0, 1) for pad in row.pads]
        return helper.make_node(kind, [source], ["y"], kernel_shape=row.window, strides=row.stride, pads=pads)

    def alone(kind: str, *inputs: str, **attributes: Any) -> list[NodeProto]:
        return [helper.make_node(kind, ["x", *inputs], ["y"], **attributes)]

    kinds = {"max": "MaxPool", "avg": "AveragePool", "l2": "LpPool"}
    if row.op in kinds:
        return [pool(kinds[row.op], "x")]
    if row.op.startswith("bias_relu"):
        activation = [helper.make_node("Add", ["x", "bias"], ["sum"]), helper.make_node("Relu", ["sum"], ["active"])]
        return [*activation, pool(kinds[row.op[-3:]], "active")]
    if row.op == "space_to_depth":
        return alone("SpaceToDepth", blocksize=row.window[0])
    return {
        "bias_add": alone("Add", "bias"),
        "bias_grad": alone("ReduceSum", "axes"),
        "global_avg": alone("GlobalAveragePool"),
        "global_max": alone("GlobalMaxPool"),
    }.get(row.op, [])


def routes(row: Row) -> Routes:
    nodes = nodes_of(row)
    if not nodes or row.dtype == "bf16" or (row.last and row.channels > 1):
        return
    x = row.random([row.batch, row.channels, *row.spatial])
    constants = {
        "bias": row.random([row.channels] + [1] * len(row.spatial)),
        "axes": np.array([0, *range(2, x.ndim)]),
    }
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        row.op,
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    y = session.run(["y"], {"x": x})[0]
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    yield lambda: (session.run_with_iobinding(binding), y)
