"""The command and the C++ interface under Open MPI's mpirun."""

import gzip
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy import sparse

import expected
import ferry
from conftest import BUILD

FERRY = BUILD / "bin" / "ferry"
API_TEST = BUILD / "bin" / "ferry-ranks-test"
BANNER = "%%MatrixMarket matrix coordinate real general\n"
# On this machine alone, by shared memory, with more ranks than cores.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",
}

pytestmark = pytest.mark.skipif(
    shutil.which("mpirun") is None or not (BUILD / "lib" / "libferry-mpi.so").exists(),
    reason="needs mpirun and a build with MPI",
)
on_1_2_3_and_5_ranks = pytest.mark.parametrize("count", [1, 2, 3, 5])


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)


def mpirun(count):
    """A run that hangs is ended, and fails its test."""
    return ["mpirun", "--quiet", "--timeout", "120", "-n", str(count)]


def one_differs(*others):
    """Two ranks with these arguments, and a third with those that the test gives to `cli`."""
    return [*mpirun(2), FERRY, *others, ":", "-n", "1"]


def result(cli, count, *arguments, device="cpu", **options):
    line = *arguments, "-o", "out.npy", "--verify", "--device", device
    report = cli.json(*line, through=mpirun(count), **options)
    assert report["verified"] is True
    assert len(report.get("shares", [None])) == count
    return np.load("out.npy"), report


def errors(done):
    """mpirun may add a line of its own, in brackets, as it ends the ranks."""
    return [line for line in done.stderr.splitlines() if not line.startswith("[")]


def refusal(cli, through, *arguments, status=2):
    before = set(Path().iterdir())
    done = cli.run(*arguments, through=through, status=status)
    assert set(Path().iterdir()) == before
    assert done.stdout == ""
    assert len(errors(done)) == 1, done.stderr
    return errors(done)[0]


def write_entries(rng, rows, cols, count):
    """Whole numbers in no order, with repeats and a few long rows."""
    at = (rng.random(count) ** 3 * rows).astype(int), rng.integers(0, cols, count)
    values = rng.integers(-9, 10, count)
    lines = [f"{r + 1} {c + 1} {v}\n" for r, c, v in zip(*at, values, strict=True)]
    Path("a.mtx").write_text(f"{BANNER}{rows} {cols} {count}\n" + "".join(lines))
    return sparse.csr_array((values.astype(float), at), shape=(rows, cols))


def write_network(rng, *widths):
    weights = [rng.integers(-(2**31), 2**31, shape, np.int32) for shape in zip(widths[1:], widths)]  # noqa: B905
    np.savez("model.npz", **{f"{i}.weight": layer for i, layer in enumerate(weights)})
    return ferry.MLP(weights, device="cpu")


def passes_api_test(count, device):
    if not API_TEST.exists():
        pytest.skip("needs a build with the tests")
    line = [*mpirun(count), API_TEST, device]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.count(f"passed on {device}") == count


@on_1_2_3_and_5_ranks
def test_the_cpp_interface(count):
    assert passes_api_test(count, "cpu")


def test_the_cpp_interface_on_a_grid_of_3_by_2(device):
    # Alone first, or every rank would compile the same OpenCL kernels.
    assert device != "opencl" or passes_api_test(1, device)
    assert passes_api_test(6, device)


@on_1_2_3_and_5_ranks
def test_spmv(cli, rng, count):
    matrix = write_entries(rng, 900, 700, 8000)
    x = rng.integers(-9, 10, (700, 2))
    np.save("x.npy", np.asfortranarray(x))
    y, report = result(cli, count, "spmv", "a.mtx", "x.npy")
    assert np.array_equal(y, matrix @ x)
    alone = cli.json("spmv", "a.mtx", "x.npy")
    assert all(report[key] == alone[key] for key in ("case", "operations", "bytes"))
    assert (report["seconds"]["exchange"] > 0) == (count > 1)


@on_1_2_3_and_5_ranks
def test_gemm(cli, rng, count):
    a, b = rng.random((70, 130), np.float32), rng.random((130, 45))
    np.save("a.npy", a)
    np.save("b.npy", b.astype(">f8"))
    assert expected.relative_error(result(cli, count, "gemm", "a.npy", "b.npy")[0], a @ b) < 1e-14


@on_1_2_3_and_5_ranks
def test_mlp(cli, rng, count):
    network = write_network(rng, 12, 31, 2)
    x = rng.integers(0, 256, (4, 3, 4), np.uint8)
    np.save("x.npy", x)
    y, report = result(cli, count, "mlp", "model.npz", "x.npy")
    assert np.array_equal(y, network(x.astype(np.int32)))
    # With fewer samples than ranks, the layers are split.
    assert any(share["received_bytes"] for share in report.get("shares", [])) == (count == 5)
    assert np.array_equal(
        result(cli, count, "mlp", "model.npz", "x.npy", "--variant", "rows")[0], y
    )


@on_1_2_3_and_5_ranks
def test_sobel(cli, rng, count):
    Path("in").mkdir()
    images = {f"in/{i}.png": rng.integers(0, 60, (9 + 40 * i, 50), np.uint8) for i in range(4)}
    for name, image in images.items():
        ferry.write_image(name, image)
    report = cli.json("sobel", "in", "-o", "out", "--verify", through=mpirun(count))
    assert report["verified"] is True
    assert [file["input"] for file in report["files"]] == list(images)
    for file in report["files"]:
        assert np.array_equal(
            ferry.read_image(file["result"]), expected.sobel(images[file["input"]])
        )


@on_1_2_3_and_5_ranks
def test_checksum(cli, rng, count):
    files = {
        "large": rng.bytes(3_000_001),
        "empty": b"",
        "small": b"abc",
        "other": rng.bytes(99_999),
    }
    for name, data in files.items():
        Path(name).write_bytes(data)
    names = [*files, "-", "large"]
    files["-"] = b"piped"
    line = "checksum", *names, "--algorithm", "crc32", "--verify"
    done = cli.run(*line, through=mpirun(count), input="piped")
    assert done.stdout == "".join(f"{zlib.crc32(files[name]):08x}  {name}\n" for name in names)
    assert done.stderr.count("checksum on cpu: 6 files") == 1
    assert ("imbalance" in done.stderr) == (count > 1)


def test_rows_are_balanced_by_entries_and_each_rank_reads_its_share(cli, rng):
    """One row is half of the matrix, so its rank has no other and needs nearly all of x."""
    size = 300_000
    rows = np.concatenate([np.zeros(size, int), np.arange(size // 2) * 2 + 1])
    cols = np.concatenate([np.arange(size), rows[size:]])
    scipy.io.mmwrite(
        "a.mtx", sparse.coo_array((np.ones(len(rows)), (rows, cols)), shape=(size, size))
    )
    counting = ["sh", "-c", '"$@" && grep rchar /proc/$$/io > read-$OMPI_COMM_WORLD_RANK', "sh"]
    report = cli.json("spmv", "a.mtx", "--device", "cpu", through=[*mpirun(3), *counting])
    assert report["shares"][0]["received_bytes"] > 0.999 * 8 * size
    assert [share["received_bytes"] for share in report["shares"][1:]] == [0, 0]
    read = [int(path.read_text().split()[1]) for path in Path().glob("read-*")]
    assert len(read) == 3
    assert max(read) < 0.6 * Path("a.mtx").stat().st_size


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_more_ranks_than_rows_or_lines(cli, ending):
    lines = ["%%MatrixMarket matrix coordinate complex hermitian", "%" + "long " * 99, "", "2 2 2"]
    lines += ["1 1 3 0", "% between", "1 2 1 2"]
    Path("a.mtx").write_text(ending.join(lines), newline="")
    done = cli.run("spmv", "a.mtx", "--transpose", "--quiet", through=mpirun(5))
    assert done.stdout == "4-2j\n1+2j\n"
    assert done.stderr.count("warning: a.mtx: 1 entries") == 1


def test_files_that_cannot_be_cut(cli, rng):
    matrix = write_entries(rng, 40, 3, 100)
    Path("a.gz").write_bytes(gzip.compress(Path("a.mtx").read_bytes()))
    line = "spmv", "a.gz", "/dev/stdin", "-o", "y.mtx", "--verify"
    cli.run(*line, through=mpirun(3), input="1 2\n3 4\n5 6\n")
    assert np.array_equal(scipy.io.mmread("y.mtx"), matrix @ [[1, 2], [3, 4], [5, 6]])


def test_a_result_larger_than_one_band_and_a_stack(cli, rng):
    a, b = rng.integers(-9, 10, (2, 1100, 3)).astype(float), rng.integers(-9, 10, (3, 1000))
    np.save("b.npy", b)
    for count, operand in ((4, a[0]), (3, a)):
        np.save("a.npy", operand)
        assert np.array_equal(result(cli, count, "gemm", "a.npy", "b.npy")[0], operand @ b)


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [*lines[:150], "1 x 1\n", *lines[151:290], "0 0 0\n", *lines[291:]],
        lambda lines: lines[:-1],
        lambda lines: [*lines[:2], "\ufeff", *lines[2:]],
        lambda lines: lines + lines[2:200],
    ],
)
def test_a_bad_matrix_gets_the_message_of_one_process(cli, rng, damage):
    write_entries(rng, 50, 50, 300)
    Path("a.mtx").write_text("".join(damage(Path("a.mtx").read_text().splitlines(keepends=True))))
    message = refusal(cli, mpirun(3), "spmv", "a.mtx", "-o", "y.npy")
    assert message.partition(" (on rank")[0] == cli.refusal("spmv", "a.mtx").strip()


def test_refusals(cli, rng):
    write_entries(rng, 5, 5, 9)
    np.save("x.npy", [1, 1, 1, 1, 1e300])
    line = "spmv", "a.mtx", "x.npy", "--dtype", "f32", "-o", "y.npy"
    assert "1e+300 does not fit float32 (on rank 1)" in refusal(cli, mpirun(2), *line)
    assert "/dev/full: cannot write" in refusal(cli, mpirun(2), "spmv", "a.mtx", "-o", "/dev/full")
    assert "see 'ferry gemm --help'" in refusal(cli, mpirun(2), "gemm")
    assert "start it without mpirun" in refusal(cli, mpirun(2), "check")
    message = refusal(cli, one_differs("spmv", "a.mtx"), "spmv", "a.mtx", "--transpose")
    assert "the ranks disagree on the command line" in message


def test_faults_on_one_rank_leave_an_older_output_as_it_was(cli, rng):
    np.save("a.npy", rng.random((30, 30)))
    Path("c.npy").write_text("older")
    line = "gemm", "a.npy", "a.npy", "-o", "c.npy", "--verify"
    message = refusal(cli, one_differs(*line), *line, "--device", "cuda:99", status=3)
    assert "cuda:99 is not available" in message
    assert message.endswith("(on rank 2)")
    done = cli.run(*line, "--device", "faulty", through=one_differs(*line), status=1)
    assert done.stderr.count("WRONG") == 1
    assert "counting from [20, 0]" in done.stderr
    assert Path("c.npy").read_text() == "older"


def test_a_rank_that_crashes_ends_the_others(cli):
    Path("data").write_bytes(bytes(17))
    line = "checksum", "data", "--algorithm", "crc32", "--device", "faulty:1"
    assert cli.run(*line, through=mpirun(2), status=128 + 11).stdout == ""


def test_a_bad_file_among_many_is_reported_once_and_the_rest_are_finished(cli, rng):
    Path("good").write_bytes(b"\1" * 200_000)
    done = cli.run("checksum", "missing", "good", "--quiet", through=mpirun(3), status=2)
    assert done.stdout == f"{200_000:08x}  good\n"
    assert errors(done) == ["ferry: missing: cannot open: No such file or directory"]


def test_a_bad_image_among_many(cli, rng):
    image = rng.integers(0, 60, (300, 50), np.uint8)
    for name in "abcd":
        ferry.write_image(f"{name}.png", image)
    Path("c.png").write_bytes(Path("c.png").read_bytes()[:-99])
    Path("out").mkdir()
    done = cli.run("sobel", ".", "-o", "out", "--quiet", through=mpirun(3), status=2)
    assert len(errors(done)) == 1
    assert "c.png: byte" in errors(done)[0]
    assert sorted(path.name[0] for path in Path("out").iterdir()) == ["a", "b", "d"]
    for path in Path("out").iterdir():
        assert np.array_equal(ferry.read_image(path), expected.sobel(image))


def test_bench(cli, rng):
    write_entries(rng, 90, 90, 800)
    line = "bench", "spmv", "--input", "a.mtx", "--repeat", 4
    (measured,) = cli.json(*line, through=mpirun(2))["results"]
    assert measured["verified"] is True
    assert (len(measured["samples"]), len(measured["shares"])) == (4, 2)


def test_mpi_is_loaded_only_for_several_ranks(cli, monkeypatch):
    Path("data").write_bytes(b"\1")
    monkeypatch.setenv("LD_DEBUG", "files")
    assert "libmpi" not in cli.run("checksum", "data").stderr
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    monkeypatch.setenv("FERRY_MPI", "off")
    assert "libmpi" not in cli.run("checksum", "data").stderr


def test_two_ranks_share_a_gpu(cli, gpu, rng):
    assert passes_api_test(2, "cuda")
    matrix = write_entries(rng, 900, 700, 8000)
    y, report = result(cli, 2, "spmv", "a.mtx", device="auto")
    assert report["device"].startswith("cuda:0")
    assert np.array_equal(y, matrix.sum(axis=1))
    np.save("a.npy", rng.standard_normal((2500, 2500), np.float32))
    result(cli, 2, "gemm", "a.npy", "a.npy", device="cuda")
    network = write_network(rng, 2500, 31, 2)
    x = rng.integers(-99, 99, (9, 2500), np.int32)
    np.save("x.npy", x)
    y, _ = result(cli, 2, "mlp", "model.npz", "x.npy", "--variant", "rows", device="cuda")
    assert np.array_equal(y, network(x))
    line = "checksum", "a.npy", "--algorithm", "crc32", "--device", "cuda"
    printed = cli.run(*line, through=mpirun(2)).stdout
    assert printed == f"{zlib.crc32(Path('a.npy').read_bytes()):08x}  a.npy\n"
