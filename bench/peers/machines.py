"""Where arrays live, how calls are timed, and how fast the hardware can go."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import ferry
from case import Call


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr())


@dataclass
class WallClock:
    """A call that waits for its own work, and so is timed by the wall clock on any machine."""

    call: Call

    def __call__(self) -> Any:
        return self.call()


class Machine:
    """The CPU. Calls are timed by the wall clock."""

    device = "cpu"
    cache_bytes = 64e6
    """Cases that move less than this are said to fit the cache."""
    pause_seconds = 0.25
    """Lets the threads of the library before this one stop spinning."""
    plan_tries = 3
    """The first may wait many times as long for fresh pages, on a virtual machine."""

    def __init__(self, native_folder: Path) -> None:
        self.native = ctypes.CDLL(str(native_folder / f"libpeers-{self.device}.so"))
        self.rng = np.random.default_rng(2027)
        mkl = next(Path(sys.prefix).glob("lib/libmkl_rt.so*"), None)
        self.mkl = ctypes.CDLL(str(mkl)) if mkl and self.device == "cpu" else None

    def description(self) -> str:
        return str(
            next(d["description"] for d in ferry.devices() if d["name"].startswith(self.device))
        )

    def put(self, array: Any) -> Any:
        return array

    def get(self, array: Any) -> Any:
        return np.asarray(array)

    def random(self, shape: tuple[int, ...], dtype: str) -> Any:
        if dtype == "uint8":
            return (
                np.frombuffer(self.rng.bytes(int(np.prod(shape))), np.uint8).reshape(shape).copy()
            )
        return self.rng.standard_normal(shape, np.dtype(dtype))

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return np.zeros(shape, dtype)

    def sampler(self, call: Call) -> Callable[[], list[float]]:
        """Return a function that gives some warmed-up timings of `call`, in seconds."""

        def timed(count: int) -> float:
            start = time.perf_counter()
            for _ in range(count):
                call()
            return (time.perf_counter() - start) / count

        def sample() -> list[float]:
            time.sleep(self.pause_seconds)
            if (first := timed(1)) > 1:
                return [first]
            once = timed(1)
            count = max(1, int(1e-3 / once))
            return [timed(count) for _ in range(max(2, min(40, int(0.15 / (once * count)))))]

        return sample

    def seconds(self, calls: dict[str, Call]) -> dict[str, float]:
        """Return medians. The calls take turns, so that drift in the machine touches them alike."""
        samplers = {name: self.sampler(call) for name, call in calls.items()}
        samples: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(3):
            for name, sample in samplers.items():
                samples[name] += sample()
        return {name: statistics.median(times) for name, times in samples.items()}

    def readers(self, data: Any) -> dict[str, Call]:
        def reader(streams: int) -> Call:
            count = ctypes.c_int64(data.size // 8)
            return lambda: self.native.read_words(address(data), count, streams)

        return {f"{streams} streams": reader(streams) for streams in (1, 4)}

    def pacers(self, size: int) -> dict[str, Call]:
        """Return plain reads of `size` bytes to time beside a case, as bandwidth here drifts."""
        return self.readers(np.ones(size, np.uint8))

    def read_bandwidth(self) -> float:
        return 2**30 / min(self.seconds(self.readers(self.random((2**30,), "uint8"))).values())

    def operations_per_second(self) -> dict[str, float]:
        sink = np.zeros(1, np.float32)
        self.native.multiply_and_add.restype = ctypes.c_double

        def work() -> float:
            return float(
                self.native.multiply_and_add(
                    ctypes.c_int64(10**7), ctypes.c_float(0.5), address(sink)
                )
            )

        rate = work() / self.seconds({"work": work})["work"]
        return {"float32": rate, "float64": rate / 2}


class Gpu(Machine):
    """The first CUDA device. Every call is replayed in a graph, and timed by events."""

    device = "cuda"
    pause_seconds = 0.05
    """Lets the clock recover from the power that the last call drew."""
    plan_tries = 1

    def __init__(self, native_folder: Path) -> None:
        import torch

        super().__init__(native_folder)
        self.torch = torch
        torch.manual_seed(2027)
        torch.cuda.set_stream(torch.cuda.Stream())
        self.stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        self._workspace = self.empty((32 << 20,), "uint8")
        self.workspace = address(self._workspace), ctypes.c_size_t(32 << 20)

    def put(self, array: Any) -> Any:
        return self.torch.from_numpy(array).cuda()

    def get(self, array: Any) -> Any:
        return self.torch.as_tensor(array).cpu().numpy()

    def random(self, shape: tuple[int, ...], dtype: str) -> Any:
        array = self.empty(shape, dtype)
        return array.random_() if dtype == "uint8" else array.normal_()

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.torch.zeros(shape, dtype=getattr(self.torch, dtype), device="cuda")

    def _elapsed(self, work: Call) -> float:
        start, stop = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3

    def sampler(self, call: Call) -> Callable[[], list[float]]:
        if isinstance(call, WallClock):
            return super().sampler(call)
        call()
        count = max(1, min(100, int(4e-3 / self._elapsed(call))))
        graph = self.torch.cuda.CUDAGraph()
        graph.capture_begin()
        for _ in range(count):
            call()
        graph.capture_end()

        def sample() -> list[float]:
            time.sleep(self.pause_seconds)
            return [self._elapsed(graph.replay) / count for _ in range(6)][1:]

        return sample

    def readers(self, data: Any) -> dict[str, Call]:
        total = self.empty((1,), "int32")

        def reader(by_words: bool) -> Call:
            size = ctypes.c_int64(data.numel())
            arguments = self.stream, by_words, size, address(data), address(total), *self.workspace
            return native_call(self.native.cub_sum, arguments, total)

        return {"CUB": reader(False), "CUB by words": reader(True)}

    def pacers(self, size: int) -> dict[str, Call]:
        return {}

    def operations_per_second(self) -> dict[str, float]:
        """Return cuBLAS's best rates. A float32 product takes three of float16."""
        halves, doubles = (self.random((8192, 8192), dtype) for dtype in ("float16", "float64"))
        seconds = self.seconds(
            {"half": lambda: halves @ halves, "double": lambda: doubles @ doubles}
        )
        return {
            "float32": 2 * 8192**3 / 3 / seconds["half"],
            "float64": 2 * 8192**3 / seconds["double"],
        }


def native_call(function: Any, arguments: tuple[Any, ...], output: Any) -> Call:
    """Wrap a C function that returns zero when it succeeds."""

    def call() -> Any:
        if status := function(*arguments):
            raise RuntimeError(f"{function.__name__} failed with status {status}")
        return output

    return call


def void_call(function: Any, arguments: tuple[Any, ...], output: Any) -> Call:
    def call() -> Any:
        function(*arguments)
        return output

    return call


def relative_error(got: Any, exact: Any) -> float:
    return float(np.linalg.norm(got - exact) / np.linalg.norm(exact))
