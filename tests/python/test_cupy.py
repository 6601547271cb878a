import time

import numpy as np
import pytest
import scipy.sparse

import ferry

cupy = pytest.importorskip("cupy")
sparse = pytest.importorskip("cupyx.scipy.sparse")
linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")
pytestmark = pytest.mark.usefixtures("gpu")


def test_solvers(rng):
    dense = 4 * np.eye(60) - np.eye(60, k=1) - np.eye(60, k=-1)
    matrix = ferry.SparseMatrix(sparse.csr_matrix(cupy.asarray(dense)))
    assert matrix.device == "cuda:0"
    b = rng.standard_normal(60)
    for solve in (linalg.cg, linalg.gmres, linalg.lsmr, linalg.minres):
        np.testing.assert_allclose(dense @ solve(matrix, cupy.asarray(b))[0].get(), b, atol=1e-3)
    found = linalg.eigsh(matrix, 2, return_eigenvectors=False)
    np.testing.assert_allclose(found.get(), np.linalg.eigvalsh(dense)[-2:])


def test_reversed_views(rng):
    a = rng.integers(-9, 9, (30, 30)).astype(np.float32)
    on_gpu = cupy.asarray(a)
    np.testing.assert_array_equal(
        ferry.gemm(on_gpu[::-1], on_gpu[:, ::-2]).get(), a[::-1] @ a[:, ::-2]
    )


@pytest.mark.parametrize("rows", [900, 200_003])
def test_a_captured_product_follows_new_values(rng, rows):
    source = scipy.sparse.csr_matrix(scipy.sparse.eye(rows) + scipy.sparse.eye(rows, k=7))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        matrix, x, y = ferry.SparseMatrix(source, "cuda"), cupy.ones(rows), cupy.zeros(rows)
        stream.begin_capture()
        matrix.dot(x, out=y)
        graph = stream.end_capture()
        # Each of these is stored in another way.
        count = source.nnz
        for values in (rng.random(count), rng.integers(0, 5, count), np.arange(count) // 3001):
            source.data[:] = values
            matrix.set_values(cupy.asarray(source.data))
            graph.launch(stream)
            np.testing.assert_allclose(y.get(), source @ np.ones(rows))


def test_work_is_captured_from_the_current_stream():
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, c = cupy.ones((9, 9)), cupy.zeros((9, 9))
        stream.begin_capture()
        ferry.gemm(a, a, out=c)
        graph = stream.end_capture()
        assert not c.get().any()
        graph.launch(stream)
        assert (c.get() == 9).all()


def test_waiting_lets_a_callback_of_the_stream_run():
    with cupy.cuda.Stream() as stream:
        weights = cupy.full((1, 2), 3, np.float32)
        for _ in range(3):
            stream.launch_host_func(time.sleep, 0.05)
        assert ferry.MLP([weights])(np.ones(2, np.float32)).tolist() == [6]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_dropping_a_plan_lets_a_callback_of_a_stream_run(is_sparse):
    seen, matrix = [], sparse.csr_matrix(cupy.eye(3))
    planned = ferry.SparseMatrix(matrix) if is_sparse else ferry.MLP([cupy.eye(3)])
    with cupy.cuda.Stream() as stream:
        for _ in range(3):
            stream.launch_host_func(time.sleep, 0.05)
        stream.launch_host_func(seen.append, "called")
        del planned
        stream.synchronize()
    assert seen == ["called"]
