"""`--device auto` and `--trace`."""

import json
import os
import subprocess
import sys
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import ferry
from conftest import BUILD


def read_trace(path):
    """The spans of each lane, under the names of its process and itself."""
    events = json.loads(Path(path).read_text())["traceEvents"]
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if e["ph"] == "M"}
    lanes = {}
    for event in events:
        if event["ph"] == "X":
            lane = names[event["pid"], None], names[event["pid"], event["tid"]]
            lanes.setdefault(lane, []).append(event | {"end": event["ts"] + event["dur"]})
    for spans in lanes.values():
        for first, later in combinations(spans, 2):
            assert later["ts"] >= first["end"] - 0.002 or later["end"] <= first["end"] + 0.002
    return lanes


def named(lanes, process, name):
    spans = (span for lane, spans in lanes.items() if lane[0] == process for span in spans)
    return [span for span in spans if span["name"] == name]


def test_a_trace_holds_each_phase_and_transfer(cli, device, rng):
    np.save("a.npy", rng.standard_normal((300, 300), np.float32))
    report = cli.json("gemm", "a.npy", "a.npy", "-o", "c.npy", "--device", device, "--trace", "t")
    lanes = read_trace("t")
    for phase in ("read", "write"):
        (span,) = named(lanes, "host", phase)
        assert span["dur"] >= report["seconds"][phase] * 1e6 - 0.001
    worker = "host" if device == "cpu" else report["device"]
    assert len(named(lanes, worker, "gemm")) == 1
    if device != "cpu":
        assert sum(span["args"]["bytes"] for span in named(lanes, worker, "upload")) == 720_000


@pytest.mark.parametrize("command", ["gemm", "mlp", "spmv"])
def test_a_trace_shows_uploads_beside_downloads(cli, device, command):
    if device == "cpu":
        pytest.skip("nothing travels")
    rows, width = (4000, 5000) if command == "spmv" else (1_250_000, 16)
    np.save("x.npy", np.ones((rows, width), np.float32))
    np.save("w.npy", np.eye(16, dtype=np.float32))
    np.savez("net.npz", **{"0.weight": np.eye(16, dtype=np.float32)})
    scipy.sparse.save_npz("a.npz", scipy.sparse.identity(4000, format="csr"))
    operands = {
        "gemm": ["x.npy", "w.npy"],
        "mlp": ["net.npz", "x.npy"],
        "spmv": ["a.npz", "x.npy", "--dtype", "f32"],
    }
    report = cli.json(
        command, *operands[command], "-o", "y.npy", "--device", device, "--trace", "t"
    )
    assert (np.load("y.npy") == 1).all()
    lanes = read_trace("t")
    ups, kernels, downs = (
        named(lanes, report["device"], n) for n in ("upload", command, "download")
    )
    assert sum(span["args"]["bytes"] for span in downs) == 4 * rows * width
    assert min(span["ts"] for span in downs) < max(span["ts"] for span in ups)
    for first, later in pairwise(sorted(kernels, key=lambda span: span["ts"])):
        assert first["end"] <= later["ts"] + 0.002
    assert 0 < report["seconds"]["kernel"] * 1e6 <= sum(span["dur"] for span in kernels)


def test_one_trace_at_a_time_and_only_of_its_block(cli):
    ferry.sobel(np.ones((300, 300), np.uint8))
    with ferry.trace("t.json"):
        ferry.checksum(bytes(1_000_000))
        with pytest.raises(ValueError, match="already"), ferry.trace("other.json"):
            pass
    assert [s["name"] for spans in read_trace("t.json").values() for s in spans] == ["checksum"]
    with ferry.trace("t.json"):
        pass
    assert read_trace("t.json") == {}
    assert list(Path().iterdir()) == [Path("t.json")]


def test_a_trace_replaces_only_a_trace(cli):
    Path("a").write_text("data")
    assert "would replace a file" in cli.refusal("checksum", "--trace", "a", "a")
    assert "cannot write" in cli.refusal("checksum", "a", "--trace", "nowhere/t")
    for _ in range(2):
        cli.run("checksum", "a", "--trace", "t")


def test_a_short_job_stays_on_the_cpu_and_loads_no_other_back_end(cli, monkeypatch):
    np.save("a.npy", np.ones((200, 200)))
    monkeypatch.setenv("LD_DEBUG", "files")
    done = cli.run("gemm", "a.npy", "a.npy", "--json")
    assert "ferry-cpu.so" in done.stderr
    assert "ferry-cuda.so" not in done.stderr
    assert json.loads(done.stdout)["reason"].startswith("cpu needs about ")
    assert "reason" not in cli.json("gemm", "a.npy", "a.npy", "--device", "cpu")


@pytest.mark.parametrize(
    ("dtype", "start", "device", "reason"),
    [
        ("float64", 0, "cuda:0", "cuda:0 needs about "),
        ("float64", 500, "cpu", "500 s to start"),
        ("float32", 0, "cpu", "the GPU failed: the GPU is full"),
    ],
)
def test_a_long_job_takes_a_gpu_that_starts_in_time_and_works(cli, dtype, start, device, reason):
    np.save("a.npy", np.ones((2400 if dtype == "float32" else 1900,) * 2, dtype))
    posing = ["env", f"FERRY_BACKEND_PATH={BUILD}/test-backends/gpu", f"FERRY_GPU_START={start}"]
    report = cli.json("gemm", "a.npy", "a.npy", "--threads", 1, through=posing)
    assert report["device"] == device
    assert reason in report["reason"]


def beside_a_posing_gpu(script, **variables):
    """Runs a script once that GPU has started. `picks` lists where a call goes each time."""
    start = """
import ferry, numpy as np, scipy.sparse
ferry.gemm(np.ones((1, 1)), np.ones((1, 1)), device="cuda")
def picks(call, times=1):
    return [(call(), ferry.last_choice().split(",")[0])[1] for _ in range(times)]
"""
    posing = {"FERRY_BACKEND_PATH": f"{BUILD}/test-backends/gpu", **variables}
    subprocess.run([sys.executable, "-c", start + script], env=os.environ | posing, check=True)


def test_auto_leaves_a_gpu_that_is_slower_than_it_seemed():
    script = """
ferry.set_threads(1)
a = np.ones((400, 400))
assert picks(lambda: ferry.gemm(a, a, device="auto"), 12) == ["cuda:0"] * 4 + ["cpu"] * 8
assert "cuda:0 took about" in ferry.last_choice()
"""
    beside_a_posing_gpu(script, FERRY_GPU_WORK="0.05")


def test_the_cpu_stands_in_for_a_gpu_that_fails():
    beside_a_posing_gpu("""
ferry.set_threads(1)
a = np.ones((500, 500), np.float32)
assert (ferry.gemm(a, a, device="auto") == 500).all()
assert ferry.last_choice() == "cpu, because the GPU failed: the GPU is full"
ferry.gemm(a, a, device="auto")
assert ferry.last_choice().endswith("cuda:0 has failed")
a = np.ones((900, 900), np.float32)
with np.testing.assert_raises(MemoryError):
    ferry.gemm(a, a, out=a, device="auto")
""")


def test_a_sparse_matrix_has_its_latest_values_wherever_it_goes():
    beside_a_posing_gpu("""
ferry.set_threads(1)
matrix = ferry.SparseMatrix(scipy.sparse.csr_array(np.ones((200, 200), "f4")), "auto")
for value in 2, 3:
    matrix.set_values(np.full(200 * 200, value, "f4"))
    for sides, device in (2000, "cuda:0"), (1, "cpu"):
        assert (matrix @ np.ones((200, sides), "f4") == 200 * value).all()
        assert matrix.device == device
""")


def test_a_sparse_matrix_follows_its_vectors(gpu):
    cupy = pytest.importorskip("cupy")
    matrix = ferry.SparseMatrix(scipy.sparse.identity(50, format="csr"), "auto")
    for value, kind in (2.0, cupy), (3.0, np), (4.0, cupy):
        matrix.set_values(kind.full(50, value))
        for vectors, device in (cupy, "cuda:0"), (np, "cpu"):
            assert (matrix @ vectors.ones(50) == value).all()
            assert matrix.device == device


def test_auto_gives_the_results_of_a_named_device(rng):
    a = rng.integers(0, 9, (40, 40)).astype(np.float32)
    np.testing.assert_array_equal(ferry.gemm(a, a, device="auto"), a @ a)
    np.testing.assert_array_equal(ferry.MLP([a], device="auto")(a), a @ a.T)
    np.testing.assert_array_equal(ferry.SparseMatrix(scipy.sparse.csr_array(a), "auto") @ a, a @ a)
    assert ferry.checksum(b"\x01\x02", device="auto") == 3
    assert ferry.last_choice().startswith("cpu, because cpu needs about ")


def test_a_network_chooses_anew_for_each_batch(gpu):
    ferry.checksum(b"start", device="cuda")
    network = ferry.MLP([np.eye(256, dtype=np.float32)] * 2, device="auto")
    ferry.set_threads(1)
    try:
        for batch, expected in [(1, "cpu"), (20_000, "cuda:0"), (1, "cpu")]:
            assert (network(np.ones((batch, 256), np.float32)) == 1).all()
            assert network.device == expected
    finally:
        ferry.set_threads(0)
