"""The ONNX node runner on ONNX's own test cases."""

import json
import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import helper
from onnx.backend.test.case.node import collect_testcases

OPS = re.compile(".*Pool|SpaceToDepth|DepthToSpace|Concat|Resize")
with np.errstate(all="ignore"):
    CASES = [
        case
        for case in collect_testcases(None)
        if len(nodes := case.model.graph.node) == 1 and OPS.fullmatch(nodes[0].op_type)
    ]
NOT_SUPPORTED = (
    "cubic",
    "antialias",
    "crop",
    "symmetric",
    "not_larger",
    "not_smaller",
    "pytorch_half_pixel",
    "nearest_ceil",
    "nearest_floor_align_corners",
    "round_prefer_ceil_asymmetric",
)


def described(x):
    return {"type": x.dtype.name, "shape": x.shape, "bytes": list(x.tobytes())}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, examples):
    (node,) = case.model.graph.node
    ((inputs, expected),) = case.data_sets
    given = iter(inputs)
    job = {
        "op": node.op_type,
        "attributes": {a.name: helper.get_attribute_value(a) for a in node.attribute},
        "inputs": [described(next(given)) if name else None for name in node.input],
        "outputs": len(expected),
    }
    ran = subprocess.run(
        examples / "onnx_node", input=json.dumps(job, default=bytes.decode), text=True, capture_output=True
    )
    if any(word in case.name for word in NOT_SUPPORTED):
        assert "is not supported" in ran.stderr
        return
    assert ran.returncode == 0, ran.stderr
    for found, right in zip(json.loads(ran.stdout), expected, strict=True):
        values = np.frombuffer(bytes(found["bytes"]), found["type"]).reshape(found["shape"])
        assert_allclose(values, right, case.rtol, case.atol, strict=True)
