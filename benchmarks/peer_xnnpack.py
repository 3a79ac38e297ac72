"""XNNPACK, through LiteRT's default delegate. It pools channels-last images, and a signal is an image of one row."""

import os

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from rows import Routes, Row

OPERATORS = {"max": schema.BuiltinOperator.MAX_POOL_2D, "avg": schema.BuiltinOperator.AVERAGE_POOL_2D}
TYPES = {"f32": schema.TensorType.FLOAT32, "u8": schema.TensorType.UINT8}


def as_image(values: list[int]) -> list[int]:
    return [1] * (2 - len(values)) + values


def tensor(row: Row, spatial: list[int]) -> schema.TensorT:
    described = schema.TensorT()
    described.shape = row.shape(as_image(spatial))
    described.type = TYPES[row.dtype]
    if row.dtype == "u8":
        described.quantization = schema.QuantizationParametersT()
        described.quantization.scale, described.quantization.zeroPoint = [1.0], [0]
    return described


def model(row: Row) -> bytes:
    options = schema.Pool2DOptionsT()
    # The rows' explicit padding gives the extents of SAME, and as much work.
    options.padding = schema.Padding.VALID if row.padding == "valid" else schema.Padding.SAME
    options.filterHeight, options.filterWidth = as_image(row.window)
    options.strideH, options.strideW = as_image(row.stride)
    operator = schema.OperatorT()
    operator.inputs, operator.outputs = [0], [1]
    operator.builtinOptionsType, operator.builtinOptions = schema.BuiltinOptions.Pool2DOptions, options
    graph = schema.SubGraphT()
    graph.tensors, graph.operators = [tensor(row, row.spatial), tensor(row, row.pooled)], [operator]
    graph.inputs, graph.outputs = [0], [1]
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = OPERATORS[row.op]
    whole = schema.ModelT()
    whole.version, whole.operatorCodes, whole.subgraphs, whole.buffers = 3, [code], [graph], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def routes(row: Row) -> Routes:
    if row.op not in OPERATORS or row.dtype not in TYPES or not row.last or len(row.spatial) > 2:
        return
    interpreter = Interpreter(model_content=model(row), num_threads=int(os.environ["OMP_NUM_THREADS"]))
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ascontiguousarray(row.random(row.shape(as_image(row.spatial)))))
    yield interpreter.invoke
