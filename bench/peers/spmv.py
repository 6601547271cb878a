import ctypes
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import ferry
from case import Call, Case
from machines import Gpu, Machine, address, native_call, relative_error, void_call


@cache
def stencil(side: int) -> Any:
    line = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side), format="csr")
    plane = sp.kron(line, line, "csr")
    return sp.block_array(
        [
            [plane if abs(i - j) <= 1 else sp.csr_array(plane.shape) for j in range(side)]
            for i in range(side)
        ],
        format="csr",
    )


@cache
def power_law(scale: int) -> Any:
    """Return an R-MAT graph of the Graph 500, with its vertices shuffled."""
    rng = np.random.default_rng(2027)
    rows, columns = np.zeros((2, 16 << scale), np.int32)
    # Three levels of the recursion are drawn at a time, from a table of their 64 outcomes.
    quadrants = np.array([[0.57, 0.19], [0.19, 0.05]])
    shares = np.kron(quadrants, np.kron(quadrants, quadrants)).ravel()
    table = np.searchsorted(shares.cumsum(), (np.arange(2**16) + 0.5) / 2**16).astype(np.uint8)
    for _ in range(0, scale, 3):
        drawn = table[rng.integers(0, 2**16, rows.size, np.uint16)]
        rows, columns = rows << 3 | drawn >> 3, columns << 3 | drawn & 7
    names = rng.permutation(1 << scale).astype(np.int32)
    shift = -scale % 3
    places = names[rows >> shift], names[columns >> shift]
    return sp.coo_array((np.ones(rows.size, np.float32), places), (1 << scale,) * 2).tocsr()


class MklDescription(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diagonal", ctypes.c_int))


def mkl_product(mkl: Any, matrix: Any, x: Any, y: Any) -> Call:
    general, not_transposed = MklDescription(20, 0, 0), 10
    letter, scalar = ("d", ctypes.c_double) if x.dtype == np.float64 else ("s", ctypes.c_float)
    handle = ctypes.c_void_p()
    arrays = matrix.indptr, matrix.indptr[1:], matrix.indices, matrix.data
    getattr(mkl, f"mkl_sparse_{letter}_create_csr")(
        ctypes.byref(handle), 0, *matrix.shape, *map(address, arrays)
    )
    mkl.mkl_sparse_set_mv_hint(handle, not_transposed, general, 10_000)
    mkl.mkl_sparse_optimize(handle)
    arguments = not_transposed, scalar(1), handle, general, address(x), scalar(0), address(y)
    return native_call(getattr(mkl, f"mkl_sparse_{letter}_mv"), arguments, y)


def peers(machine: Machine, matrix: Any, x: Any, y: Any) -> dict[str, Call]:
    is_double = matrix.dtype == np.float64
    arrays = [*map(machine.put, (matrix.indptr, matrix.indices, matrix.data)), x, y]
    if isinstance(machine, Gpu):
        machine.native.cusparse_plan.restype = ctypes.c_void_p

        def planned(algorithm: int) -> Call:
            plan = machine.native.cusparse_plan(
                is_double, algorithm, *matrix.shape, matrix.nnz, *map(address, arrays)
            )
            call = native_call(
                machine.native.cusparse_spmv, (machine.stream, ctypes.c_void_p(plan)), arrays
            )
            return lambda: call()[-1]

        return {f"cuSPARSE CSR {algorithm}": planned(algorithm) for algorithm in (1, 2)}
    found: dict[str, Call] = {"SciPy": lambda: matrix @ x}
    if hasattr(machine.native, "eigen_spmv"):
        found["Eigen"] = void_call(
            machine.native.eigen_spmv, (is_double, *matrix.shape, *map(address, arrays)), y
        )
    if machine.mkl:
        found["MKL"] = mkl_product(machine.mkl, matrix, x, y)
    return found


def build(machine: Machine, pattern_of: Callable[[], Any], dtype: str, name: str) -> Case:
    pattern = pattern_of()
    values = machine.get(machine.random((pattern.nnz,), dtype))
    matrix = sp.csr_array(
        (values, pattern.indices.astype("i4"), pattern.indptr.astype("i4")), pattern.shape
    )
    x, y = machine.random(matrix.shape[1:], dtype), machine.empty(matrix.shape[:1], dtype)
    start = time.perf_counter()
    planned = ferry.SparseMatrix(matrix, machine.device)
    plan_seconds = time.perf_counter() - start
    exact = matrix @ machine.get(x).astype(np.float64)
    return Case(
        name,
        {"ferry": lambda: planned.dot(x, out=y), **peers(machine, matrix, x, y)},
        lambda output: relative_error(machine.get(output), exact),
        tolerance=100 * float(np.finfo(dtype).eps),
        bytes=matrix.nnz * (values.itemsize + 4) + matrix.shape[0] * (2 * values.itemsize + 4),
        plan_seconds=plan_seconds,
    )


def cases(machine: Machine) -> dict[str, Callable[[str], Case]]:
    side, scale = (127, 21) if isinstance(machine, Gpu) else (91, 20)
    patterns = {
        f"27-point stencil {side}^3": partial(stencil, side),
        f"power law 2^{scale}": partial(power_law, scale),
        "27-point stencil 23^3": partial(stencil, 23),
    }
    return {
        f"{name}, {dtype}": partial(build, machine, pattern, dtype)
        for name, pattern in patterns.items()
        for dtype in ("float32", "float64")
    }
