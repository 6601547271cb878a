"""Time ferry's OpenCL GEMM beside CLBlast's on one device, and check both results.

Both are timed by the host's clock, from the launch to the end of the last kernel, with the matrices
on the device. CLBlast gets its scratch buffer beforehand, and the best of several tunings.
"""

import argparse
import ctypes
import json
import math
import statistics
import subprocess
import sys
import time
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_ulong, c_void_p
from typing import Any

import numpy as np

PARAMETERS = b"GEMMK KREG KWG KWI MDIMA MDIMC MWG NDIMB NDIMC NWG SA SB STRM STRN VWM VWN".split()
TUNINGS = {
    "gpu": [
        (0, 1, 32, 2, 32, 32, 128, 8, 8, 64, 0, 1, 1, 1, 4, 4),
        (0, 1, 16, 16, 16, 16, 128, 16, 16, 128, 1, 1, 1, 1, 4, 4),
        (0, 1, 32, 2, 16, 16, 128, 32, 8, 128, 1, 1, 1, 1, 4, 4),
        (0, 1, 32, 2, 8, 8, 32, 16, 16, 64, 1, 1, 0, 0, 4, 4),
        (0, 1, 16, 2, 8, 8, 32, 8, 16, 128, 1, 0, 1, 1, 4, 8),
        (0, 1, 16, 8, 16, 16, 128, 8, 8, 64, 1, 1, 1, 1, 4, 4),
        (1, 8, 1, 1, 8, 8, 64, 8, 8, 64, 0, 0, 0, 0, 4, 8),
    ],
    "cpu": [
        (0, 1, 32, 2, 8, 8, 128, 8, 8, 64, 0, 0, 0, 0, 8, 8),
        (0, 1, 32, 2, 1, 1, 32, 1, 1, 8, 0, 0, 0, 0, 16, 8),
        (0, 1, 32, 2, 4, 4, 128, 8, 8, 64, 0, 0, 0, 0, 16, 8),
        (1, 4, 1, 1, 4, 4, 64, 8, 8, 32, 0, 0, 0, 0, 4, 4),
    ],
}
"""Tried after CLBlast's own choice, which is a generic one on a device that it does not know."""

DEVICE_TYPES = {"cpu": 2, "gpu": 4}
ROW_MAJOR, PLAIN, SINGLE = 101, 111, 32


def succeed(status: int) -> None:
    if status != 0:
        sys.exit(f"OpenCL or CLBlast failed with status {status}")


class Peer:
    """CLBlast on the first device of a type."""

    def __init__(self, kind: str) -> None:
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        self.blas = ctypes.CDLL("libclblast.so.1")
        platforms, count, self.device = (c_void_p * 16)(), c_uint(), c_void_p()
        succeed(self.cl.clGetPlatformIDs(len(platforms), platforms, byref(count)))
        wanted = c_ulong(DEVICE_TYPES[kind]), 1, byref(self.device), None
        if all(self.cl.clGetDeviceIDs(c_void_p(p), *wanted) for p in platforms[: count.value]):
            sys.exit(f"no OpenCL device is a {kind}")
        self.context = self.create("Context", None, 1, byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, c_ulong(0))

    def create(self, what: str, *arguments: Any) -> c_void_p:
        function, status = getattr(self.cl, f"clCreate{what}"), c_int()
        function.restype = c_void_p
        handle = function(*arguments, byref(status))
        succeed(status.value)
        return c_void_p(handle)

    def buffer(self, array: Any) -> c_void_p:
        copy_host_pointer = c_ulong(32)
        return self.create(
            "Buffer", self.context, copy_host_pointer, c_size_t(array.nbytes), array.ctypes
        )

    def tune(self, values: tuple[int, ...]) -> None:
        names = (ctypes.c_char_p * len(values))(*PARAMETERS)
        table = c_size_t(len(values)), names, (c_size_t * len(values))(*values)
        succeed(self.blas.CLBlastOverrideParameters(self.device, b"Xgemm", SINGLE, *table))

    def seconds(self, a: Any, b: Any, repeat: int) -> float:
        """Return the median time, or infinity for a wrong result, which some tunings give."""
        c = np.zeros((len(a), b.shape[1]), np.float32)
        shape = ROW_MAJOR, PLAIN, PLAIN, *map(c_size_t, (*c.shape, len(b)))
        of_a, of_b, of_c = ((c_size_t(0), c_size_t(x.shape[1])) for x in (a, b, c))
        size, queue = c_size_t(), byref(self.queue)
        succeed(
            self.blas.CLBlastSGemmTempBufferSize(*shape, *of_a, *of_b, *of_c, queue, byref(size))
        )
        buffers = [self.buffer(x) for x in (a, b, c, np.zeros(size.value + 1, np.uint8))]
        inputs = c_float(1), buffers[0], *of_a, buffers[1], *of_b, c_float(0)
        arguments = *shape, *inputs, buffers[2], *of_c, queue, None, buffers[3]
        samples = []
        for _ in range(1 + repeat):
            start = time.perf_counter()
            succeed(self.blas.CLBlastSgemmWithTempBuffer(*arguments))
            succeed(self.cl.clFinish(self.queue))
            samples.append(time.perf_counter() - start)
        whole = c_size_t(0), c_size_t(c.nbytes), c.ctypes
        succeed(self.cl.clEnqueueReadBuffer(self.queue, buffers[2], 1, *whole, 0, None, None))
        for buffer in buffers:
            succeed(self.cl.clReleaseMemObject(buffer))
        rows = slice(0, None, max(1, len(a) // 16))
        if not np.allclose(c[rows], a[rows] @ b, atol=1e-5 * len(b)):
            return math.inf
        return statistics.median(samples[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("type", choices=DEVICE_TYPES)
    parser.add_argument("sizes", nargs="+", metavar="MxNxK")
    parser.add_argument("--ferry", default="build/bin/ferry")
    parser.add_argument("--repeat", type=int, default=9)
    options = parser.parse_args()

    line = ["bench", "gemm", "--size", ",".join(options.sizes), "--repeat", str(options.repeat)]
    line += [f"--device=opencl:{options.type}", "--no-energy", "--json"]
    ours = subprocess.check_output([options.ferry, *line])
    peer, rng = Peer(options.type), np.random.default_rng(1)
    problems = []
    for size in options.sizes:
        m, n, k = map(int, size.split("x"))
        problems.append([rng.random(shape, np.float32) - 0.5 for shape in ((m, k), (k, n))])
    timings = []
    for tuning in [None, *TUNINGS[options.type]]:
        if tuning:
            peer.tune(tuning)
        timings.append([peer.seconds(a, b, options.repeat) for a, b in problems])

    print("| M x N x K | ferry | CLBlast as installed | CLBlast, best tuning | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for size, result, *theirs in zip(
        options.sizes, json.loads(ours)["results"], *timings, strict=True
    ):
        if min(theirs) == math.inf:
            sys.exit(f"CLBlast is wrong on {size} with every tuning")
        seconds = result["host_seconds"] - result["seconds"]["download"]
        rates = (
            f"{result['operations'] / s / 1e9:,.0f}" for s in (seconds, theirs[0], min(theirs))
        )
        print(f"| {size.replace('x', ' x ')} | {' | '.join(rates)} | {min(theirs) / seconds:.2f} |")


if __name__ == "__main__":
    main()
