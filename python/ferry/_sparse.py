"""Sparse matrices."""

import copy
import os
from typing import Any, Self

from ferry import _core
from ferry._files import read_csr
from ferry._types import Array, DeviceName


def _from_scipy(matrix: Any) -> _core.Csr:
    if matrix.format == "coo":
        return _core.Csr.from_coordinates(matrix.shape, matrix.row, matrix.col, matrix.data)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    factory = _core.Csr.from_rows if matrix.format == "csr" else _core.Csr.from_columns
    used = matrix.indptr[-1]
    return factory(matrix.shape, matrix.indptr, matrix.indices[:used], matrix.data[:used])


def _from_torch(tensor: Any) -> _core.Csr:
    tensor = tensor.detach().cpu()
    if tensor.is_sparse:
        tensor = tensor.coalesce().to_sparse_csr()
    if str(tensor.layout) == "torch.sparse_csc":
        return _core.Csr.from_columns(
            tensor.shape, tensor.ccol_indices(), tensor.row_indices(), tensor.values()
        )
    return _core.Csr.from_rows(
        tensor.shape, tensor.crow_indices(), tensor.col_indices(), tensor.values()
    )


def _read(matrix: Any) -> tuple[_core.Csr, str]:
    """Return the matrix in host memory, and the device where it lived."""
    if isinstance(matrix, str | os.PathLike):
        return read_csr(matrix), "cpu"
    if str(getattr(matrix, "layout", "")).startswith("torch.sparse"):
        return _from_torch(matrix), str(matrix.device)
    if type(matrix).__module__.startswith("cupyx."):
        return _from_scipy(matrix.get()), f"cuda:{matrix.data.device.id}"
    if hasattr(matrix, "tocsr"):
        return _from_scipy(matrix), "cpu"
    raise TypeError(
        f"expected a SciPy, PyTorch or CuPy sparse matrix, or a path, got {type(matrix).__name__}"
    )


class SparseMatrix:
    """A sparse matrix, planned once for a device and then multiplied with `@`.

    It takes a SciPy matrix in any format, a PyTorch or CuPy sparse matrix, or the path of a Matrix
    Market or `.npz` file, and copies it. float32, float64 and complex types are kept; others become
    the one that NumPy would promote them to. By default it stays on the device where it lives. The
    solvers of `scipy.sparse.linalg` and `cupyx.scipy.sparse.linalg` take it as it is.

    The matrix is packed, which takes as long as some tens of products on the CPU, and several
    hundred or more on a GPU. For only a few, pass `variant="csr"`.
    """

    ndim = 2
    # Makes NumPy and CuPy leave `x @ A` to this class.
    __array_ufunc__ = None

    def __init__(self, matrix: Any, device: DeviceName = None, *, variant: str = "auto") -> None:
        csr, home = _read(matrix)
        name = home if device is None else str(device)
        stays = home.startswith("cuda") and name in ("auto", "cuda")
        self._plan = _core.SparseMatrix(csr, home if stays else name, variant)
        self._transposed = self._conjugated = False

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._plan.shape
        return (columns, rows) if self._transposed else (rows, columns)

    @property
    def dtype(self) -> Any:
        import numpy as np

        return np.dtype(self._plan.dtype)

    @property
    def nnz(self) -> int:
        """The stored entries, zeros and repeats included."""
        return self._plan.entries

    @property
    def nbytes(self) -> int:
        """What the plan keeps on the device."""
        return self._plan.bytes

    @property
    def device(self) -> str:
        return self._plan.device

    def transpose(self) -> Self:
        """Return the transpose, which shares this matrix's values and is planned on first use."""
        turned = copy.copy(self)
        turned._transposed = not self._transposed
        return turned

    def conjugate(self) -> Self:
        """Return the complex conjugate, which is shared and planned like the transpose."""
        mirrored = copy.copy(self)
        mirrored._conjugated = not self._conjugated
        return mirrored

    conj = conjugate
    T = property(transpose)
    H = property(lambda self: self.transpose().conjugate())

    def dot(self, x: Array, *, out: Array = None, alpha: float = 1.0, beta: float = 0.0) -> Array:
        """Return `alpha * A @ x + beta * out`, for a vector or for one vector per column."""
        return self._plan.multiply(x, out, alpha, beta, self._transposed, self._conjugated)

    matvec = matmat = dot

    def rmatvec(self, x: Array) -> Array:
        """Return `A.H @ x`."""
        return self._plan.multiply(x, None, 1.0, 0.0, not self._transposed, not self._conjugated)

    rmatmat = rmatvec

    def set_values(self, data: Array) -> None:
        """Replace the values and keep the pattern.

        `data` is ordered like the `data` of the CSR, CSC or COO matrix that was given. For any
        other source, it is ordered by row and then by column.
        """
        self._plan.set_values(data)

    def __matmul__(self, x: Array) -> Array:
        return self._plan.multiply(x, None, 1.0, 0.0, self._transposed, self._conjugated)

    def __rmatmul__(self, x: Array) -> Array:
        return (self.T @ x.T).T if getattr(x, "ndim", 1) == 2 else self.T @ x

    def __repr__(self) -> str:
        rows, columns = self.shape
        return (
            f"<ferry.SparseMatrix {rows} x {columns}, {self.nnz} entries, "
            f"{self._plan.dtype}, on {self.device}: {self._plan.storage}>"
        )
