import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import ferry

CLEAN = (
    "%%MatrixMarket matrix coordinate real general\n% note\n2 3 3\n1 1 0.875\n2 3 -280\n1 3 12\n"
)
VALUES = [[0.875, 0, 12], [0, 0, -280]]


def read(content):
    Path("m.mtx").write_bytes(content if isinstance(content, bytes) else content.encode())
    return ferry.read_matrix_market("m.mtx")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN[1:],
        CLEAN[:-1],
        "\n \t" + CLEAN,
        "\ufeff" + CLEAN.replace("note", "caf\u00e9"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n  ").replace("1 ", "1\t"),
        CLEAN.replace("0.875", ".875").replace("12", "+12.").replace("-280", "-2.8D+02"),
        CLEAN.replace("0.875", "0.87500000000000000000000000001"),
        CLEAN.replace("2 3 3", "2 3 4").replace("1 3 12", "1 3 5\n1 3 7"),
        "%%MatrixMarket matrix array real general\n2 3\n.875\n0\n0\n0\n12\n-280\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        gzip.compress(CLEAN[:70].encode(), mtime=0) + gzip.compress(CLEAN[70:].encode(), mtime=0),
    ],
    ids=range(15),
)
def test_forms_of_one_matrix(cli, content):
    matrix = read(content)
    assert isinstance(matrix, scipy.sparse.csr_array)
    assert matrix.has_canonical_format
    assert matrix.toarray().tolist() == VALUES


@pytest.mark.parametrize(
    ("header", "body", "values"),
    [
        ("coordinate pattern symmetric", "2 2 2\n1 1\n2 1", [[1, 1], [1, 0]]),
        ("coordinate integer skew-symmetric", "2 2 2\n2 1 3\n1 1 0", [[0, -3], [3, 0]]),
        ("coordinate real general", "1 2 2\n1 1 inf\n1 2 1e-400", [[np.inf, 0]]),
        ("coordinate real general", "2 1 0", [[0], [0]]),
        ("coordinate complex hermitian", "2 2 2\n1 1 1 0\n2 1 2 3", [[1, 2 - 3j], [2 + 3j, 0]]),
        ("coordinate complex symmetric", "2 2 1\n2 1 2 3", [[0, 2 + 3j], [2 + 3j, 0]]),
        ("array complex general", "1 2\n1 2\n3 -4", [[1 + 2j, 3 - 4j]]),
        ("array complex hermitian", "2 2\n1 0\n2 3\n4 0", [[1, 2 - 3j], [2 + 3j, 4]]),
        ("coordinate complex skew-symmetric", "2 2 1\n2 1 2 3", [[0, -2 - 3j], [2 + 3j, 0]]),
        ("array integer general", "2 1\n7\n-8", [[7], [-8]]),
        ("array real symmetric", "2 2\n1\n2\n3", [[1, 2], [2, 3]]),
        ("array real skew-symmetric", "2 2\n5", [[0, -5], [5, 0]]),
    ],
)
def test_kinds(cli, header, body, values):
    assert read(f"%%MatrixMarket matrix {header}\n{body}\n").toarray().tolist() == values


def test_stored_zeros_empty_rows_long_rows_and_values_too_small_for_float32(cli):
    lines = ["1 1 0", "3 1 1e-60", *(f"4 {column} 1" for column in range(1500, 0, -1))]
    matrix = read(f"{CLEAN.splitlines()[0]}\n5 1500 {len(lines)}\n" + "\n".join(lines))
    assert np.diff(matrix.indptr).tolist() == [1, 0, 1, 1500, 0]
    assert cli.array("spmv", "m.mtx").tolist() == [0, 0, 1e-60, 1500, 0]
    assert cli.array("spmv", "m.mtx", "--dtype", "f32").tolist() == [0, 0, 0, 1500, 0]
    assert cli.json("spmv", "m.mtx")["operations"] == 2 * len(lines)


def test_entries_above_the_diagonal_are_mirrored_with_a_warning(cli):
    with pytest.warns(UserWarning, match="above its diagonal"):
        matrix = read("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 3\n2 1 4\n")
    assert matrix.toarray().tolist() == [[0, 7], [7, 0]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("real", "complex", "line 4: expected an imaginary part"),
        ("real", "quaternion", "line 1: unknown field 'quaternion'"),
        ("matrix", "vector", "line 1: vector Matrix Market files are not supported"),
        ("coordinate real", "array pattern", "line 1: an array cannot be a pattern"),
        ("Market ", "Market\u00a0", r"found '%%MatrixMarket\xc2\xa0matrix'"),
        ("general\n% note\n2", "skew-symmetric\n3", "line 3: a skew-symmetric matrix has zeros"),
        ("general", "symmetric", "line 3: a symmetric matrix must be square"),
        ("2 3 3", "2 3 999999999999", "ends after 3 of 999999999999 entries"),
        ("2 3 3", "2 3 2", "line 6: more entries follow"),
        ("2 3 3", "2 3000000000 3", "line 3: expected a number of columns from 0 to 2^31 - 1"),
        ("1 1 0", "0 1 0", "line 4: expected a row from 1 to 2, found 0"),
        ("1 3 12", "1 4 12", "line 6: expected a column from 1 to 3, found 4"),
        ("1 3 12", "1 3", "line 6: expected a value"),
        ("1 3 12", "1 3 12 0", "line 6: expected the end of the line"),
        ("0.875", "0,875", "line 4: expected a value, found '0,875'"),
        ("12", "1e999", "line 6: the value '1e999' does not fit float64"),
        ("12", "1e39", "1e+39 does not fit float32"),
    ],
)
def test_faults_name_the_line(cli, old, new, message):
    Path("m.mtx").write_text(CLEAN.replace(old, new))
    error = cli.refusal("spmv", "m.mtx", "--dtype", "f32", "-o", "y.npy")
    assert error.startswith("ferry: m.mtx: ")
    assert message in error


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_of_many_blocks_and_a_late_fault(cli, ending):
    matrix = scipy.sparse.random(3000, 2000, 0.01, random_state=1)
    scipy.io.mmwrite("plain.mtx", matrix, precision=17)
    lines = Path("plain.mtx").read_text().splitlines()
    assert (read(ending.join(lines)) != matrix).nnz == 0
    lines[49_999] = "1 1 x"
    with pytest.raises(ValueError, match="line 50000: expected a value, found 'x'"):
        read(ending.join(lines))


@pytest.mark.parametrize("suffix", ["npy", "mtx", "txt"])
def test_complex_results_are_written_and_read_back(cli, suffix):
    Path("m.mtx").write_text(
        "%%MatrixMarket matrix coordinate complex general\n2 2 2\n1 2 0 1\n2 1 2 0"
    )
    cli.run("spmv", "m.mtx", "-o", f"y.{suffix}", "--verify")
    twice = cli.array("spmv", "m.mtx", f"y.{suffix}", "--dtype", "f32")
    assert (twice.dtype, twice.ravel().tolist()) == (np.complex64, [2j, 2j])


@pytest.mark.parametrize(
    ("options", "sides", "storage"),
    [
        ([], 1, "compressed rows"),
        ([], 40, "diagonals"),
        (["--format", "packed"], 1, "diagonals"),
        (["--format", "jds"], 1, "jagged diagonals"),
    ],
)
def test_the_command_packs_only_when_asked_or_repaid(cli, options, sides, storage):
    scipy.io.mmwrite("m.mtx", scipy.sparse.eye(3200))
    np.save("x.npy", np.ones((3200, sides)))
    line = "spmv", "m.mtx", "x.npy", "-o", "y.npy", "--device", "cpu", *options
    assert cli.json(*line)["storage"].startswith(storage)
    assert f"; {storage}, " in cli.run(*line).stderr


def test_a_long_gzipped_file_and_its_damage(cli):
    matrix = scipy.sparse.random(900, 700, 0.05, random_state=1)
    scipy.io.mmwrite("plain.mtx", matrix, precision=17)
    packed = gzip.compress(Path("plain.mtx").read_bytes().replace(b"\n", b"\r\n"))
    assert (read(packed) != matrix).nnz == 0
    with pytest.raises(ValueError, match="cut short"):
        read(packed[:-3])
    with pytest.raises(ValueError, match="damaged"):
        read(packed[:-8] + bytes(8))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("compressed", [False, True])
def test_scipy_npz(cli, layout, compressed):
    matrix = scipy.sparse.random(12, 18, 0.3, random_state=1, dtype=np.float32).tobsr((2, 3))
    scipy.sparse.save_npz("m.npz", matrix.asformat(layout), compressed)
    loaded = ferry.SparseMatrix("m.npz")
    assert loaded.dtype == np.float32
    np.testing.assert_array_equal(loaded @ np.eye(18, dtype=np.float32), matrix.toarray())


def test_scipy_npz_with_its_format_as_text_and_with_blocks_that_do_not_fit(cli):
    members = {"format": "bsr", "indptr": [0, 1], "indices": [0], "data": [[[1.0, 2.0]]]}
    np.savez("m.npz", shape=[1, 2], **members)
    assert (ferry.SparseMatrix("m.npz") @ np.array([1.0, 10.0])).tolist() == [21]
    np.savez("m.npz", shape=[1, 3], **members)
    assert "blocks of 1 x 2 do not fill shape (1, 3)" in cli.refusal("spmv", "m.npz")


def test_a_missing_file_is_the_usual_exception(cli):
    with pytest.raises(FileNotFoundError, match=r"absent\.mtx"):
        ferry.read_matrix_market("absent.mtx")


def test_a_name_in_any_alphabet_and_a_locale_with_decimal_commas(cli):
    Path("行列 ü.MTX").write_text(CLEAN)
    localedef = ["localedef", "-i", "de_DE", "-f", "UTF-8", str(cli.folder / "de_DE.UTF-8")]
    subprocess.run(localedef, check=True)
    german = "env", f"LOCPATH={cli.folder}", "LC_ALL=de_DE.UTF-8"
    assert cli.run("spmv", "行列 ü.MTX", through=german).stdout == "12.875\n-280\n"
    program = (
        "import ferry, locale; locale.setlocale(locale.LC_ALL, '');"
        "print(locale.str(ferry.read_matrix_market('行列 ü.MTX')[0, 0]))"
    )
    assert subprocess.check_output([*german, sys.executable, "-c", program]) == b"0,875\n"
