import array
import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import expected
import ferry


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def in_records(values):
    records = np.zeros(values.shape, [("value", values.dtype), ("flag", "u1")])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, 1)[:, ::2],
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "read-only": read_only,
    "unaligned": unaligned,
    "records": in_records,
    "subclass": lambda values: values.view(np.recarray),
    "unpickled": lambda values: pickle.loads(pickle.dumps(values)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    lay = LAYOUTS[layout]
    a = rng.integers(-9, 9, (37, 50)).astype(np.float32)
    image = rng.integers(0, 60, (37, 50), np.uint8)
    np.testing.assert_array_equal(ferry.gemm(lay(a), lay(a.T), device=device), a @ a.T)
    np.testing.assert_array_equal(ferry.MLP([lay(a)], device=device)(lay(a)), a @ a.T)
    np.testing.assert_array_equal(ferry.sobel(lay(image), device=device), expected.sobel(image))
    assert ferry.checksum(lay(a), "crc32", device=device) == zlib.crc32(lay(a).tobytes())


def test_empty_arrays(device):
    assert ferry.gemm(np.ones((2, 0)), np.ones((0, 1)), device=device).tolist() == [[0], [0]]
    assert ferry.gemm(np.ones((0, 3)), np.ones((3, 2)), device=device).shape == (0, 2)
    assert ferry.MLP([np.ones((2, 3))], device=device)(np.ones((0, 3))).shape == (0, 2)
    assert ferry.sobel(np.ones((0, 4, 4), np.uint8), device=device).shape == (0, 4, 4)
    assert ferry.checksum(b"", "crc32", device=device) == 0


@pytest.mark.parametrize("first", ["?", "u1", "i2", "i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("second", ["u1", "f4", "f8"])
def test_types_promote_as_in_numpy(first, second):
    c = ferry.gemm(np.ones((2, 300), first), np.ones((300, 2), second))
    assert c.dtype == np.result_type(first, second, np.float32)
    assert (c == 300).all()


def test_lists_and_buffers():
    assert ferry.gemm([[1, 2]], [[3], [4]]).tolist() == [[11]]
    for data in (b"abc", bytearray(b"abc"), memoryview(b"-abc")[1:], array.array("B", b"abc")):
        assert ferry.checksum(data) == 294


def test_out_is_reused(device, rng):
    a = rng.integers(-9, 9, (6, 6)).astype(np.float64)
    wide = np.ones((6, 12))
    out = wide[:, ::2]
    assert ferry.gemm(a, a, out=out, alpha=2, beta=3, device=device) is out
    np.testing.assert_array_equal(out, 2 * a @ a + 3)
    assert (wide[:, 1::2] == 1).all()
    square = a @ a
    np.testing.assert_array_equal(ferry.gemm(a, a, out=a, device=device), square)


def test_axes_of_one_element_may_have_any_stride(device):
    column = np.lib.stride_tricks.as_strided(np.arange(3.0), (3, 1), (8, 3))
    out = np.zeros(3)
    ferry.gemm(np.eye(3), column, out=out[:, None], device=device)
    assert out.tolist() == [0, 1, 2]


ONES = np.ones((2, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ferry.gemm(ONES, np.ones((3, 2))), ValueError, r"\(2, 2\) and \(3, 2\)"),
        (lambda: ferry.gemm(ONES, ONES * 1j), TypeError, "complex128"),
        (lambda: ferry.gemm(ONES, ONES.astype(np.longdouble)), TypeError, "float128"),
        (lambda: ferry.gemm(ONES, None), TypeError, "array of numbers"),
        (lambda: ferry.gemm(ONES, np.ma.array(ONES, mask=True)), TypeError, "mask"),
        (lambda: ferry.gemm(ONES, ONES, out=ONES.astype("f4")), TypeError, "float64, got float32"),
        (lambda: ferry.gemm(ONES, ONES, out=read_only(ONES)), ValueError, "read-only"),
        (lambda: ferry.gemm(ONES, ONES, out=ONES.tolist()), TypeError, "writable"),
        (lambda: ferry.gemm(ONES, ONES, beta=1), ValueError, "out must be given"),
        (lambda: ferry.gemm(ONES, ONES, device="abacus"), ValueError, "unknown device"),
        (lambda: ferry.gemm(ONES, ONES, device="cuda:99"), ferry.DeviceError, "not available"),
        (lambda: ferry.sobel(ONES), TypeError, "uint8, got float64"),
        (lambda: ferry.checksum("text"), TypeError, "got str"),
        (lambda: ferry.checksum(b"", "md5"), ValueError, "sum32 or crc32"),
        (lambda: ferry.MLP([ONES], [None, None]), ValueError, "each of 1 layers"),
        (lambda: ferry.MLP([]), ValueError, "at least one layer"),
        (lambda: ferry.MLP([ONES])(np.ones(3)), ValueError, r"\(2,\) or \(batch, 2\)"),
    ],
)
def test_mistakes_raise_the_usual_exceptions(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_mlp_copies_its_weights_and_describes_itself(device):
    weights = [np.ones((3, 2), np.float32), np.ones((1, 3), np.float32)]
    network = ferry.MLP(weights, [None, np.float32([5])], device=device)
    weights[0][:] = 0
    assert network(np.float32([1, 2])).tolist() == [14]
    assert network(np.float64([1, 2**-40])).tolist() == [8 + 3 * 2**-40]
    assert repr(network).startswith(f"<ferry.MLP 2-3-1 (relu, none), float32, on {device}")


def test_threads_share_a_network(device, rng):
    network = ferry.MLP([rng.standard_normal((70, 70), np.float32)] * 3, device=device)
    batches = [rng.standard_normal((rows, 70), np.float32) for rows in (1, 3, 200, 3000)] * 10
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(batches, pool.map(network, batches), strict=True):
            np.testing.assert_array_equal(y, network(x))


def test_ctrl_c_stops_a_long_product():
    # Minutes of work. The timer's thread can only run if the GIL is released.
    rows = np.broadcast_to(np.float32(1), (30_000, 3000))
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ferry.gemm(rows, rows[:3000].T, device="reference")
    assert ferry.gemm(ONES, ONES).tolist() == [[2, 2], [2, 2]]


def test_a_brief_call_keeps_the_gil():
    interval, started, seen = sys.getswitchinterval(), threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(started.wait()))
    image = np.ones((9, 9), np.uint8)

    def work():
        ferry.gemm(ONES, ONES), ferry.sobel(image), ferry.checksum(image)

    work()
    # The other thread can then run only when this one lets go.
    sys.setswitchinterval(100)
    try:
        other.start()
        started.set()
        for _ in range(5000):
            work()
        assert not seen
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_million_calls_leak_nothing():
    program = """
import resource, sys, numpy as np, scipy.sparse, ferry
a, image = np.ones((2, 2)), np.ones((2, 2), np.uint8)
matrix, network = ferry.SparseMatrix(scipy.sparse.eye(2)), ferry.MLP([a])
def work(rounds):
    for _ in range(rounds):
        ferry.gemm(a, a), matrix @ a, network(a), ferry.sobel(image), ferry.checksum(a)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sys.getrefcount(a)
print(*np.subtract(work(1000), work(200_000)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    kilobytes, references = map(int, done.stdout.split())
    assert abs(kilobytes) < 1000
    assert references == 0


@pytest.mark.parametrize(
    "data",
    [
        ctypes.create_string_buffer(b"abc"),
        memoryview(b"abc").cast("c"),
        memoryview(np.arange(5, dtype=">i4")),
    ],
    ids=["ctypes", "characters", "big-endian"],
)
def test_checksum_takes_any_buffer(data):
    assert ferry.checksum(data, "crc32") == zlib.crc32(data)
