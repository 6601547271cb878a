import gzip
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import scipy.io

VALUES = np.array([[1, 0, 3], [4, 5, 127]])


def read(cli, name, columns=3):
    np.save("identity.npy", np.eye(columns, dtype=np.float32))
    return cli.array("gemm", name, "identity.npy")


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", "u8", "f2", ">f4", "f4", ">f8"]
)
@pytest.mark.parametrize("order", "CF")
def test_npy_types_and_orders(cli, dtype, order):
    array = VALUES.astype(dtype, order)
    np.save("a.npy", array)
    result = read(cli, "a.npy")
    assert result.dtype == np.result_type(array, np.float32)
    np.testing.assert_array_equal(result, array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(cli, version):
    with Path("a.NPY").open("wb") as file:
        np.lib.format.write_array(file, VALUES, version)
    np.testing.assert_array_equal(read(cli, "a.NPY"), VALUES)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((3, 3), complex), "complex"),
        (np.array([None]), "pickled"),
        (np.array(["text"]), "expected numbers"),
        (np.array(b"text"), "expected numbers"),
        (np.zeros(3, "f4,i4"), "structured"),
    ],
)
def test_npy_of_other_things(cli, array, message):
    np.save("a.npy", array)
    assert message in cli.refusal("gemm", "a.npy", "a.npy")


def test_npy_headers_of_other_writers(cli):
    def write(order):
        header = b'{"shape":\t(2L,\n3L), "fortran_order": %s, "descr": "i8"}\n' % order
        Path("a.npy").write_bytes(b"\x93NUMPY\1\0%c\0" % len(header) + header + VALUES.T.tobytes())

    write(b"True")
    np.testing.assert_array_equal(read(cli, "a.npy"), VALUES)
    write(b"true")
    assert "expected True or False" in cli.refusal("gemm", "a.npy", "a.npy")


def test_npy_cut_short(cli):
    np.save("a.npy", VALUES)
    whole = Path("a.npy").read_bytes()
    for length in range(0, len(whole), 7):
        Path("a.npy").write_bytes(whole[:length])
        assert cli.refusal("gemm", "a.npy", "a.npy").startswith("ferry: a.npy: ")


def test_text(cli):
    Path("a.txt").write_bytes(b"\xef\xbb\xbf# from savetxt\r\n1\t0  3e0\r\n\r\n +4 5. 127")
    np.testing.assert_array_equal(read(cli, "a.txt"), VALUES)
    Path("a.txt").write_text("1 2\n3\n")
    assert "a.txt: line 2: expected 2 numbers" in cli.refusal("gemm", "a.txt", "a.txt")
    Path("a.txt").write_text("1,5\n")
    assert "separate numbers with blanks" in cli.refusal("gemm", "a.txt", "a.txt")


@pytest.mark.parametrize(("name", "load"), [("c.txt", np.loadtxt), ("c.mtx", scipy.io.mmread)])
def test_outputs_read_back_exactly(cli, rng, name, load):
    array = rng.standard_normal((4, 3))
    np.save("a.npy", array)
    np.save("identity.npy", np.eye(3))
    cli.run("gemm", "a.npy", "identity.npy", "-o", name)
    np.testing.assert_array_equal(load(name), array)
    np.testing.assert_array_equal(read(cli, name), array)


def test_extensions_in_upper_case(cli):
    Path("m.MTX").write_text("%%MatrixMarket matrix array real general\n2 2\n2\n0\n0\n2\n")
    np.array([1.5, 2], "<f4").tofile("x.BIN")
    names = ["x.BIN", "x.OUT", "x.NPY", "x.MTX", "x.TXT"]
    for source, target in pairwise(names):
        cli.run("spmv", "m.MTX", source, "-o", target)
    assert np.load("x.NPY").tolist() == [6, 8]
    assert Path("x.TXT").read_text() == "24\n32\n"


@pytest.mark.parametrize(("name", "pack"), [("a.mtx", bytes), ("a.MTX.gz", gzip.compress)])
def test_entries_without_their_banner_are_not_taken_for_text(cli, name, pack):
    Path(name).write_bytes(pack(b"3 3 2\n1 1 5\n2 2 6\n"))
    assert "a matrix without its banner" in cli.refusal("gemm", name, name)


def test_parboil_vectors(cli):
    Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n3 2 2\n1 1 2\n3 2 3\n")
    np.array([1.5, 2], "<f4").tofile("x.bin")
    cli.run("spmv", "-i", "m.mtx,x.bin", "-o", "result")
    assert Path("result").read_bytes() == b"\3\0\0\0" + np.array([3, 0, 6], "<f4").tobytes()
    Path("x.bin").write_bytes(bytes(7))
    assert "x.bin: expected whole float32 values" in cli.refusal("spmv", "-i", "m.mtx,x.bin")
    Path("x.bin").write_bytes(bytes(4))
    assert "expected x of shape (2,)" in cli.refusal("spmv", "-i", "m.mtx,x.bin")
