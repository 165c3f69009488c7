"""The fake libascendcl's arithmetic. The library runs this file in the process that loaded it."""

import ctypes as c
import os
import threading

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime as ort

# By aclDataType. bfloat16 travels as its bits.
DTYPES = {0: "f4", 1: "f2", 2: "i1", 3: "i4", 4: "u1", 6: "i2", 7: "u2", 8: "u4", 9: "i8"}
DTYPES |= {10: "u8", 11: "f8", 12: "?", 27: "u2"}
ACL_FLOAT, ACL_BF16, ONNX_FLOAT, ONNX_BF16 = 0, 27, 1, 16


class Tensor(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("dtype", c.c_int),
        ("rank", c.c_size_t),
        ("dims", c.POINTER(c.c_int64)),
        ("data", c.c_void_p),
        ("size", c.c_size_t),
    )


Tensors = c.POINTER(Tensor)
Emit = c.CFUNCTYPE(None, c.c_void_p, Tensors)
Engine = c.CFUNCTYPE(
    c.c_void_p, c.c_uint32, c.c_void_p, c.c_size_t, c.c_int, Tensors, c.c_size_t, Emit, c.c_void_p
)


def start(model):
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    return ort.InferenceSession(model, settings, ["CPUExecutionProvider"], enable_fallback=False)


def through_half(data):
    return np.frombuffer(data, "f4").astype("f2").astype("f4").tobytes()


def to_value(tensor, half):
    data = c.string_at(tensor.data, tensor.size)
    data = through_half(data) if half and tensor.dtype == ACL_FLOAT else data
    array = np.frombuffer(data, DTYPES[tensor.dtype]).reshape(tensor.dims[: tensor.rank])
    if tensor.dtype == ACL_BF16:
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, ONNX_BF16)
    return ort.OrtValue.ortvalue_from_numpy(array)


def attach(library):
    sessions, problems = {}, threading.local()

    def execute(model, onnx, size, half, inputs, count, emit, sink):
        try:
            if model not in sessions:
                sessions[model] = start(c.string_at(onnx, size))
            feeds = {tensor.name.decode(): to_value(tensor, half) for tensor in inputs[:count]}
            for value in sessions[model].run_with_ort_values(None, feeds):
                shape = value.shape()
                data = (
                    c.string_at(value.data_ptr(), value.tensor_size_in_bytes())
                    if all(shape)
                    else b""
                )
                data = through_half(data) if half and value.element_type() == ONNX_FLOAT else data
                dims = (c.c_int64 * len(shape))(*shape)
                emit(sink, Tensor(b"", 0, len(shape), dims, c.cast(data, c.c_void_p), len(data)))
        except Exception as error:
            problems.text = c.create_string_buffer(str(error).encode())
            return c.addressof(problems.text)
        return None

    callback = Engine(execute)
    c.pythonapi.Py_IncRef(c.py_object(callback))  # the library keeps it for good
    c.CDLL(library).fake_set_engine(callback)
