"""The rows that cuDNN has calls for, through the copy of the library that PyTorch uses."""

import ctypes
import functools

import torch
from contenders import Problem, Run

DATA_TYPES = {torch.float32: 0, torch.float16: 2, torch.uint8: 6, torch.bfloat16: 9}
MAX, AVERAGE_EXCLUDING_PADDING = 0, 2
RELU = 1
PROPAGATE_NAN = 1
ONE, ZERO = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))


@functools.cache
def library() -> ctypes.CDLL:
    torch.backends.cudnn.version()  # loads it, from wherever PyTorch keeps it
    loaded = ctypes.CDLL("libcudnn.so.9")
    loaded.cudnnGetErrorString.restype = ctypes.c_char_p
    return loaded


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), f"cudnn{name}")(*arguments):
        raise RuntimeError(f"cudnn{name}: {library().cudnnGetErrorString(status).decode()}")


def create(kind: str) -> ctypes.c_void_p:
    created = ctypes.c_void_p()
    call(f"Create{kind}", ctypes.byref(created))
    return created


@functools.cache
def handle() -> ctypes.c_void_p:
    return create("")


def ints(values: list[int]) -> ctypes.Array[ctypes.c_int]:
    return (ctypes.c_int * len(values))(*values)


def described(tensor: torch.Tensor, last: bool) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """A descriptor and a pointer. cuDNN has no 1-D pooling, so a signal gets a height of 1."""
    shape = list(tensor.shape)
    if len(shape) == 3:
        shape.insert(2, 1)
    descriptor = create("TensorDescriptor")
    call("SetTensorNdDescriptorEx", descriptor, int(last), DATA_TYPES[tensor.dtype], len(shape), ints(shape))
    return descriptor, ctypes.c_void_p(tensor.data_ptr())


def cudnn(p: Problem) -> Run:
    if p.op in ("max_grad_grad", "space_to_depth"):
        raise RuntimeError("no such op")
    tensors = [p.x, p.second, p.empty(p.result_shape()), p.empty(p.pooled), p.x.clone()]
    x, second, result, y, scratch = (described(tensor, p.last) for tensor in tensors)

    pooling = create("PoolingDescriptor")
    flat = 1 if len(p.size) == 1 else 0
    window = ints([1] * flat + p.size), ints([0] * flat + p.before), ints([1] * flat + p.stride)
    mode = MAX if "max" in p.op else AVERAGE_EXCLUDING_PADDING
    call("SetPoolingNdDescriptor", pooling, mode, PROPAGATE_NAN, len(p.size) + flat, *window)
    relu = create("ActivationDescriptor")
    call("SetActivationDescriptor", relu, RELU, PROPAGATE_NAN, ctypes.c_double(0))

    backward = ("PoolingBackward", pooling, ONE, *y, *second, *x, ZERO, *result)
    add = create("OpTensorDescriptor")
    call("SetOpTensorDescriptor", add, 0, DATA_TYPES[torch.float32], PROPAGATE_NAN)
    fused = [
        ("OpTensor", add, ONE, *x, ONE, *second, ZERO, *scratch),
        ("ActivationForward", relu, ONE, *scratch, ZERO, *scratch),
        ("PoolingForward", pooling, ONE, *scratch, ZERO, *result),
    ]
    steps: dict[str, list[tuple[object, ...]]] = {
        "max": [("PoolingForward", pooling, ONE, *x, ZERO, *result)],
        "avg": [("PoolingForward", pooling, ONE, *x, ZERO, *result)],
        "max_train": [("PoolingForward", pooling, ONE, *x, ZERO, *y), backward],
        "avg_grad": [backward],
        "bias_add": [("OpTensor", add, ONE, *x, ONE, *second, ZERO, *result)],
        "bias_grad": [("ConvolutionBackwardBias", ONE, *x, ZERO, *result)],
        "bias_relu_max": [*fused],
        "bias_relu_avg": [*fused],
    }

    def run() -> torch.Tensor:
        if p.device != "cuda":
            raise RuntimeError("needs a GPU")
        for name, *arguments in steps[p.op]:
            call(str(name), handle(), *arguments)
        return tensors[2]

    return run
