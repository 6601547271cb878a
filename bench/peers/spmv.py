import ctypes
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ferry
import matrices
import sparse_programs
from case import Call, Case
from machines import Gpu, Machine, address, native_call, relative_error, void_call

SLICE_ROWS = 32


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
    call = native_call(getattr(mkl, f"mkl_sparse_{letter}_mv"), arguments, y)
    weakref.finalize(call, mkl.mkl_sparse_destroy, handle)
    return call


def sliced_ell(gpu: Gpu, starts: Any, columns: Any, values: Any) -> list[Any] | None:
    """Return the three arrays of cuSPARSE's format, unless padding would triple their size."""
    torch = gpu.torch
    lengths = starts.diff().long()
    padded = torch.nn.functional.pad(lengths, (0, -len(lengths) % SLICE_ROWS))
    sizes = padded.view(-1, SLICE_ROWS).amax(1) * SLICE_ROWS
    offsets = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    if (slots := int(offsets[-1])) > 3 * len(values):
        return None
    rows = torch.repeat_interleave(lengths)
    steps = torch.arange(len(values), device=rows.device) - starts[rows]
    places = offsets[rows // SLICE_ROWS] + steps * SLICE_ROWS + rows % SLICE_ROWS
    return [
        offsets.int(),
        columns.new_full((slots,), -1).index_copy_(0, places, columns),
        values.new_zeros(slots).index_copy_(0, places, values),
    ]


def cusparse_products(gpu: Gpu, matrix: Any, csr: list[Any], x: Any, y: Any) -> dict[str, Call]:
    gpu.native.cusparse_plan.restype = ctypes.c_void_p

    def planned(algorithm: int, stored: list[Any]) -> Call:
        arrays = [*stored, x, y]
        sizes = *matrix.shape, matrix.nnz, len(stored[2]), SLICE_ROWS
        is_double = matrix.dtype == np.float64
        plan = gpu.native.cusparse_plan(is_double, algorithm, *sizes, *map(address, arrays))
        call = native_call(gpu.native.cusparse_spmv, (gpu.stream, ctypes.c_void_p(plan)), arrays)
        return lambda: call()[-1]

    found = {f"cuSPARSE CSR {algorithm}": planned(algorithm, csr) for algorithm in (1, 2)}
    if sliced := sliced_ell(gpu, *csr):
        found["cuSPARSE sliced ELL"] = planned(0, sliced)
    return found


def peers(machine: Machine, matrix: Any, x: Any, y: Any) -> dict[str, Call]:
    csr = [*map(machine.put, (matrix.indptr, matrix.indices, matrix.data))]
    if isinstance(machine, Gpu):
        return cusparse_products(machine, matrix, csr, x, y)
    is_double, arrays = matrix.dtype == np.float64, [*csr, x, y]
    found: dict[str, Call] = {"SciPy": lambda: matrix @ x}
    if hasattr(machine.native, "eigen_spmv"):
        found["Eigen"] = void_call(
            machine.native.eigen_spmv, (is_double, *matrix.shape, *map(address, arrays)), y
        )
    if machine.mkl:
        found["MKL"] = mkl_product(machine.mkl, matrix, x, y)
    return found


def time_plan(machine: Machine, matrix: Any, device: str) -> tuple[float, Any]:
    """Return the best time of some tries, and a plan."""
    times, planned = [], None
    for _ in range(machine.plan_tries):
        del planned
        start = time.perf_counter()
        planned = ferry.SparseMatrix(matrix, device)
        times.append(time.perf_counter() - start)
    return min(times), planned


def build(machine: Machine, make: matrices.Maker, dtype: str, name: str) -> Case:
    matrix = make(lambda count: machine.get(machine.random((count,), dtype)), dtype)
    x, y = machine.random(matrix.shape[1:], dtype), machine.empty(matrix.shape[:1], dtype)
    # The reference device plans nothing, which leaves checking and copying SciPy's arrays.
    copy_seconds = time_plan(machine, matrix, "reference")[0]
    plan_seconds, planned = time_plan(machine, matrix, machine.device)
    exact = matrix @ machine.get(x).astype(np.float64)
    return Case(
        name,
        {"ferry": lambda: planned.dot(x, out=y), **peers(machine, matrix, x, y)},
        lambda output: relative_error(machine.get(output), exact),
        tolerance=100 * float(np.finfo(dtype).eps),
        bytes=planned.nbytes + sum(matrix.shape) * matrix.dtype.itemsize,
        plan_seconds=plan_seconds,
        entries=matrix.nnz,
        copy_seconds=copy_seconds,
        storage=repr(planned).partition(": ")[2].rstrip(">"),
    )


def cases(machine: Machine) -> dict[str, Callable[[str], Case]]:
    makers = matrices.generated(isinstance(machine, Gpu)) | matrices.real()
    products: dict[str, Callable[[str], Case]] = {
        f"{name}, {dtype}": partial(build, machine, make, dtype)
        for name, make in makers.items()
        for dtype in ("float32", "float64")
    }
    return products | sparse_programs.cases(machine)
