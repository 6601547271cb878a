import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ferry
from case import Call, Case
from machines import Gpu, Machine, address, native_call, relative_error, void_call


def cublas(gpu: Gpu, a: Any, b: Any, c: Any, tf32: bool) -> Call:
    sizes = len(c) if c.ndim == 3 else 1, *c.shape[-2:], a.shape[-1]
    by_columns = not a.is_contiguous(), not b.is_contiguous()
    arrays = map(address, (a, b, c))
    arguments = gpu.stream, a.itemsize == 8, tf32, *sizes, *by_columns, *arrays, *gpu.workspace
    return native_call(gpu.native.cublas_gemm, arguments, c)


def cpu_peers(machine: Machine, a: Any, b: Any, c: Any) -> dict[str, Call]:
    found: dict[str, Call] = {"OpenBLAS": lambda: np.matmul(a, b, out=c)}
    if c.ndim == 3 or not (a.flags.c_contiguous and b.flags.c_contiguous):
        return found
    (m, n), k, is_double = c.shape, len(b), a.itemsize == 8
    if hasattr(machine.native, "eigen_gemm"):
        found["Eigen"] = void_call(
            machine.native.eigen_gemm, (is_double, m, n, k, *map(address, (a, b, c))), c
        )
    if machine.mkl:
        scalar = ctypes.c_double if is_double else ctypes.c_float
        row_major, plain = 101, 111
        arguments = (
            row_major,
            plain,
            plain,
            m,
            n,
            k,
            scalar(1),
            address(a),
            k,
            address(b),
            n,
            scalar(0),
            address(c),
            n,
        )
        found["MKL"] = void_call(
            machine.mkl.cblas_dgemm if is_double else machine.mkl.cblas_sgemm, arguments, c
        )
    return found


def build(
    machine: Machine,
    shape: tuple[int, ...],
    kind: str,
    name: str,
    by_columns: tuple[bool, bool] = (False, False),
) -> Case:
    """`shape` is M, N and K, after the length of a stack if there is one."""
    *stack, m, n, k = shape
    dtype = "float64" if kind == "float64" else "float32"
    a, b = (
        machine.random((*stack, cols, rows), dtype).mT
        if is_turned
        else machine.random((*stack, rows, cols), dtype)
        for (rows, cols), is_turned in zip([(m, k), (k, n)], by_columns, strict=True)
    )
    c = machine.empty((*stack, m, n), dtype)
    if kind == "same sign":
        a, b = abs(a) % 1, abs(b) % 1
    if kind == "wide range":
        a[:, ::2] *= 1e-20
    rows = ..., slice(0, m, max(1, m // 64)), slice(None)
    exact = machine.get(a[rows]).astype(np.float64) @ machine.get(b).astype(np.float64)
    case = Case(
        name,
        {"ferry": lambda: ferry.gemm(a, b, out=c)},
        lambda output: relative_error(machine.get(output[rows]), exact),
        tolerance=4 * k**0.5 * float(np.finfo(dtype).eps),
        bytes=math.prod(stack) * (m * k + k * n + m * n) * a.itemsize,
        operations=2 * math.prod(shape),
        unit="float64" if kind == "wide range" else dtype,
    )
    if not isinstance(machine, Gpu):
        case.contenders |= cpu_peers(machine, a, b, c)
        return case
    case.contenders["cuBLAS"] = cublas(machine, a, b, c, tf32=False)
    if case.unit == "float32":
        case.for_reference["cuBLAS TF32"] = cublas(machine, a, b, c, tf32=True)
    return case


def cases(machine: Machine) -> dict[str, Callable[[str], Case]]:
    on_gpu = isinstance(machine, Gpu)
    sides = [64, 300, 1024, 2048, 4096, 4099, *([8192, 8191] if on_gpu else [])]
    listed = [((side,) * 3, "float32") for side in sides]
    listed += [((m, 4096, 4096), "float32") for m in (1, 8, 16)]
    listed += [((4096, n, 4096), "float32") for n in (1, 8, 16)]
    listed += [
        (shape, "float32")
        for shape in [(100, 3000, 3000), (5000, 3000, 40), (64, 64, 100_000), (200_000, 20, 30)]
    ]
    listed += [((side,) * 3, "float64") for side in (768, 1000, 4096 if on_gpu else 2048)]
    if on_gpu:
        listed += [
            ((1024,) * 3, "same sign"),
            ((4096,) * 3, "same sign"),
            ((4096,) * 3, "wide range"),
        ]
    return {
        f"{' x '.join(map(str, shape))}, {kind}": partial(build, machine, shape, kind)
        for shape, kind in listed
    }
