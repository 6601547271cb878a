import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

import ferry
import files
import trips
from case import Call, Case, installed
from machines import Gpu, Machine


def sum_peers(machine: Machine, data: Any) -> dict[str, Call]:
    if not isinstance(machine, Gpu):
        return {"NumPy": lambda: data.sum(dtype=np.uint32)}
    found = machine.readers(data)
    if installed("cupy"):
        import cupy

        cupy.cuda.ExternalStream(machine.stream.value).use()
        shared, total = cupy.asarray(data), cupy.zeros((), np.int32)
        found["CuPy"] = lambda: shared.sum(dtype=np.int32, out=total)
    return found


def build(machine: Machine, size: int, algorithm: Literal["sum32", "crc32"], name: str) -> Case:
    data, result = machine.random((size,), "uint8"), machine.empty((1,), "uint32")
    # Like its peers, ferry leaves the result on a GPU, and returns a number on the CPU.
    out = result if isinstance(machine, Gpu) else None
    contenders: dict[str, Call] = {"ferry": lambda: ferry.checksum(data, algorithm, out=out)}
    if algorithm == "sum32":
        exact = int(machine.get(data).sum(dtype=np.uint32))
        contenders |= sum_peers(machine, data)
    else:
        exact = zlib.crc32(machine.get(data))
        if not isinstance(machine, Gpu):
            contenders["zlib"] = lambda: zlib.crc32(data)
    return Case(
        name, contenders, lambda output: float(machine.get(output).item() % 2**32 != exact), 0, size
    )


def cases(machine: Machine) -> dict[str, Callable[[str], Case]]:
    found: dict[str, Callable[[str], Case]] = {
        "sum32, 1 GiB": partial(build, machine, 2**30, "sum32"),
        "sum32, 3 MB": partial(build, machine, 3_000_000, "sum32"),
        "crc32, 1 GiB": partial(build, machine, 2**30, "crc32"),
    }
    if isinstance(machine, Gpu):
        trip = partial(trips.build, machine, (2**28,), ferry.checksum)
        found["sum32, 256 MiB, from NumPy"] = trip
    else:
        found["crc32, a file of 4 GB"] = partial(files.build_checksum, machine, 40)
    return found
