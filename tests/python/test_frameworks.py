"""What holds alike for PyTorch, CuPy and JAX arrays. A library that is absent is skipped."""

import os
import zlib

import numpy as np
import pytest
import scipy.sparse

import expected
import ferry
from conftest import require_device

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=["torch-cpu", "torch-cuda", "cupy-cuda", "jax-cpu", "jax-cuda"])
def library(request):
    """The device, and functions from and to NumPy."""
    name, device = request.param.split("-")
    require_device(device)
    module = pytest.importorskip(name)
    if name == "torch":
        return device, lambda x: module.tensor(x, device=device), lambda x: x.cpu().numpy()
    if name == "cupy":
        return device, module.asarray, module.asnumpy
    return device, lambda x: module.device_put(x, module.devices(device)[0]), np.asarray


def test_results_have_the_kind_and_place_of_the_input(library, rng):
    device, make, to_numpy = library
    a = rng.integers(-9, 9, (33, 20)).astype(np.float32)
    image = rng.integers(0, 60, (33, 20), np.uint8)
    matrix = ferry.SparseMatrix(scipy.sparse.csr_array(a), device)
    for result, exact in [
        (ferry.gemm(make(a), make(a).T), a @ a.T),
        (ferry.gemm(make(a)[::2, 1:], a.T[1:].astype(np.int8)), a[::2, 1:] @ a.T[1:]),
        (ferry.gemm(make(a.astype(np.float16)), make(a.T.astype(np.int8))), a @ a.T),
        (ferry.gemm(make(a[:0]), make(a).T), a[:0] @ a.T),
        (matrix @ make(a[0]), a @ a[0]),
        (matrix.T @ make(a), a.T @ a),
        (ferry.MLP([make(a)])(make(a)), a @ a.T),
        (ferry.sobel(make(image).T), expected.sobel(image.T)),
    ]:
        assert type(result) is type(make(a))
        assert result.device == make(a).device
        np.testing.assert_array_equal(to_numpy(result), exact)
    assert ferry.checksum(make(a), "crc32") == zlib.crc32(a)


def test_gpu_arrays_are_refused_on_the_cpu(library):
    device, make, _ = library
    ones = make(np.ones((2, 2), np.float32))
    if device == "cpu":
        assert ferry.gemm(ones, ones, device="reference").sum() == 8
        return
    with pytest.raises(ValueError, match="on the host or on cpu, got one on cuda:0"):
        ferry.gemm(ones, ones, device="cpu")


def test_jax_arrays_are_never_written_narrowed_or_traced():
    jax = pytest.importorskip("jax")
    ones = jax.numpy.ones((2, 2))
    with pytest.raises(TypeError, match="mutable"):
        ferry.gemm(ones, ones, out=ones)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        ferry.gemm(ones, np.ones((2, 2)))
    with pytest.raises(TypeError, match="traced"):
        jax.jit(ferry.gemm)(ones, ones)
