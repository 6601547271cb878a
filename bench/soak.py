"""Run mixed work for a long time, and fail if what the process holds keeps growing.

Each round plans, runs and drops every workload on every device, with new shapes, from files, and
with a call that fails. Every other round has a thread of its own. Memory is read between rounds.
"""

import argparse
import contextlib
import ctypes
import gc
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import ferry

MIB = 1 << 20
SAMPLES = 100
# By how much each may rise from the second fifth of the run to the last. The allocator keeps freed
# pages, and a GPU's pool grows in large steps, so the heap is the sharpest of these.
SLACK = {"heap MiB": 2, "resident MiB": 32, "GPU MiB": 64, "files": 0, "threads": 1, "mappings": 50}


class MallocInfo(ctypes.Structure):
    _fields_ = tuple((f"field{i}", ctypes.c_size_t) for i in range(10))


def measure(has_gpu: bool) -> dict[str, float]:
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    heap = mallinfo2()
    in_arenas, mapped = heap.field7, heap.field4
    process = Path("/proc/self")
    held = {
        "heap MiB": (in_arenas + mapped) / MIB,
        "resident MiB": int((process / "statm").read_text().split()[1])
        * resource.getpagesize()
        / MIB,
        "files": len(list((process / "fd").iterdir())),
        "threads": len(list((process / "task").iterdir())),
        "mappings": (process / "maps").read_text().count("\n"),
    }
    if has_gpu:
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        held["GPU MiB"] = sum(map(float, subprocess.check_output(query).split()))
    return held


class Work:
    """Small whole numbers, so that every device must give the exact result."""

    def __init__(self, folder: Path, largest: int) -> None:
        self.folder = folder
        self.largest = largest
        self.random = np.random.default_rng(1)

    def length(self, times: int = 1) -> int:
        return int((self.largest * times) ** self.random.random() ** 0.5)

    def values(self, *shape: int) -> np.ndarray:
        dtype = np.float64 if self.random.random() < 0.25 else np.float32
        return self.random.integers(-3, 4, shape).astype(dtype)

    def spmv(self, device: str) -> None:
        side = self.length(20)
        rows = np.arange(4 * side) // 4
        reach = self.random.choice([2, side])
        columns = (rows + self.random.integers(0, reach, len(rows))) % side
        path = self.folder / "a.mtx"
        path.write_text(
            f"%%MatrixMarket matrix coordinate pattern general\n{side} {side} {len(rows)}\n"
            + "".join(map("{} {}\n".format, (rows + 1).tolist(), (columns + 1).tolist()))
        )
        matrix, x = ferry.SparseMatrix(path, device), self.values(side)
        assert np.array_equal(matrix @ x, np.bincount(rows, x[columns], side))
        assert np.array_equal(matrix.T @ x, np.bincount(columns, x[rows], side))
        matrix.set_values(np.zeros(matrix.nnz))
        assert not (matrix @ self.values(side, 3)).any()
        with contextlib.suppress(ValueError):
            matrix @ self.values(side + 1)

    def gemm(self, device: str) -> None:
        a = self.values(self.length(), self.length())
        b = self.values(self.length(), a.shape[1]).T
        x = self.values(b.shape[1])
        assert np.array_equal(
            ferry.gemm(a, b, device=device) @ x.astype(float), a @ (b @ x.astype(float))
        )

    def mlp(self, device: str) -> None:
        first = self.values(self.length(), self.length()).astype(np.int32)
        second = self.values(10, len(first)).astype(np.int32)
        dtype = self.random.choice(["int32", "float32"])
        path = self.folder / "model.npz"
        layers = {"a.weight": first.astype(dtype), "b.weight": second.astype(dtype)}
        np.savez(path, allow_pickle=False, **layers)
        network = ferry.MLP.load(path, device=device)
        for batch in (1, self.length()):
            x = self.values(batch, first.shape[1]).astype(dtype)
            assert np.array_equal(network(x)[-1], second @ (first @ x[-1]).clip(0))

    def image(self, device: str) -> None:
        image = self.random.integers(0, 64, (self.length(4), self.length(4)), np.uint8)
        path = self.folder / "edges.png"
        ferry.write_image(path, ferry.sobel(image, device=device))
        assert np.array_equal(ferry.read_image(path), ferry.sobel(image, device="cpu"))
        assert ferry.checksum(image, device=device) == image.sum(dtype=np.uint32)
        assert ferry.checksum(image, "crc32", device=device) == zlib.crc32(image.tobytes())
        path.write_bytes(path.read_bytes()[:-20])
        with contextlib.suppress(ValueError):
            ferry.read_image(path)

    def round(self, devices: list[str]) -> None:
        for device in devices:
            for workload in (self.spmv, self.gemm, self.mlp, self.image):
                workload(device)


def soak(devices: list[str], seconds: float, work: Work) -> tuple[int, list[dict[str, float]]]:
    has_gpu = shutil.which("nvidia-smi") is not None
    if has_gpu:
        # A device keeps a pinned block for each thread that has copied at once, up to a limit. Left
        # to the rounds, the last block might come at any time.
        for device in devices * 3:
            ferry.checksum(np.ones(256 * MIB, np.uint8), device=device)
    start, rounds = time.monotonic(), 0
    samples: list[dict[str, float]] = []
    while len(samples) < SAMPLES:
        work.round(devices)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work.round, devices).result()
        rounds += 2
        due = min(SAMPLES, int((time.monotonic() - start) / seconds * SAMPLES))
        if due > len(samples):
            samples += [measure(has_gpu)] * (due - len(samples))
    return rounds, samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", help="they take turns in one process")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--largest", type=int, default=256, help="side of a dense matrix")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Work(Path(folder), arguments.largest)
        rounds, samples = soak(arguments.devices, arguments.seconds, work)
    print(f"{' '.join(arguments.devices)}: {rounds} rounds; the median of each fifth of the run")
    status, fifth = 0, SAMPLES // 5
    for name in samples[0]:
        series = [sample[name] for sample in samples]
        medians = [statistics.median(series[at : at + fifth]) for at in range(0, SAMPLES, fifth)]
        grows = medians[-1] - medians[1] > SLACK[name]
        status |= grows
        print(f"{name:13}", *(f"{m:9.2f}" for m in medians), "GROWS" if grows else "flat")
    return status


if __name__ == "__main__":
    sys.exit(main())
