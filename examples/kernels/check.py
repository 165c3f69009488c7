"""Run the example kernels on the CPU, as a 910B3, and compare each with NumPy."""

import ctypes
from pathlib import Path

import numpy as np

import cannery

HERE = Path(__file__).parent
SOC = "910B3"
random = np.random.default_rng(0)


class RowSumTiling(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_int64), ("columns", ctypes.c_int64), ("tile", ctypes.c_uint32))


def check_add() -> None:
    add = cannery.load_kernel(HERE / "add.cpp", "add_kernel<float>", soc=SOC)
    for n in (1, 1000, 100_003):
        x, y = random.standard_normal((2, n), np.float32)
        z = np.empty_like(x)
        add(x, y, z, n, blocks=8)
        np.testing.assert_array_equal(z, x + y)
    print("add ran on the host CPU and agrees with NumPy")


def check_swiglu() -> None:
    swiglu = cannery.load_kernel(HERE / "swiglu.cpp", "swiglu_kernel", soc=SOC)
    for n in (1, 1000, 100_003):
        gate, up = random.standard_normal((2, n)).astype(np.float16)
        out = np.empty_like(gate)
        swiglu(gate, up, out, n, blocks=8)
        wide = gate.astype(np.float32)
        np.testing.assert_allclose(out, wide / (1 + np.exp(-wide)) * up, rtol=1e-3, atol=1e-6)
    print("swiglu ran on the host CPU and agrees with NumPy")


def check_row_sum() -> None:
    row_sum = cannery.load_kernel(HERE / "row_sum.cpp", "row_sum_kernel", soc=SOC)
    for rows, columns in ((1, 1), (100, 77), (5, 100_003)):
        x = random.random((rows, columns), np.float32)
        sums = np.empty(rows, np.float32)
        row_sum(x, sums, RowSumTiling(rows, columns, 8192), blocks=8)
        np.testing.assert_allclose(sums, x.sum(axis=1, dtype=np.float64), rtol=1e-5)
    print("row_sum ran on the host CPU and agrees with NumPy")


if __name__ == "__main__":
    check_add()
    check_swiglu()
    check_row_sum()
