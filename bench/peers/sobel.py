import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

import ferry
from case import Call, Case, installed
from machines import Gpu, Machine, address, native_call


def opencv_calls(image: Any, edges: Any) -> dict[str, Call]:
    import cv2

    def filter_rows(top: int, count: int) -> None:
        first = max(0, top - 1)
        rows = image[first : top + count + 1]
        gx = cv2.Sobel(rows, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)
        gy = cv2.Sobel(rows, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)
        cv2.convertScaleAbs(
            cv2.magnitude(gx, gy, gx)[top - first :][:count], edges[top : top + count]
        )

    def whole() -> Any:
        filter_rows(0, len(image))
        return edges

    # Strips that fit the cache, on a thread per core, are the fastest way to use OpenCV.
    threads = os.cpu_count() or 1
    pool = ThreadPoolExecutor(threads)

    def in_strips(count: int) -> Any:
        def work(thread: int) -> None:
            for top in range(thread * count, len(image), threads * count):
                filter_rows(top, count)

        list(pool.map(work, range(threads)))
        return edges

    return {"OpenCV": whole} | {
        f"OpenCV, {rows}-row strips": partial(in_strips, rows) for rows in (16, 32, 64)
    }


def build(machine: Machine, width: int, height: int, name: str) -> Case:
    image = machine.random((height, width), "uint8") // 4
    edges = machine.empty((height, width), "uint8")
    contenders: dict[str, Call] = {"ferry": lambda: ferry.sobel(image, out=edges)}
    if isinstance(machine, Gpu):
        wide = machine.empty((height, width), "int16")
        arguments = machine.stream, height, width, address(image), address(wide)
        contenders["NPP"] = native_call(machine.native.npp_sobel, arguments, wide)
    elif installed("cv2"):
        contenders |= opencv_calls(image, edges)

    band = machine.get(image[:201]).astype(np.float64)
    exact = np.hypot(*(ndimage.sobel(band, axis, mode="nearest") for axis in (0, 1)))[:200].clip(
        0, 255
    )
    return Case(
        name,
        contenders,
        lambda output: float(abs(machine.get(output[:200]).clip(0, 255) - exact).max()),
        tolerance=1,
        bytes=2 * width * height,
    )


def cases(machine: Machine) -> dict[str, Callable[[str], Case]]:
    sizes = [(640, 480), (3840, 2160), (4001, 3001), (7680, 4320), (16384, 16384)]
    return {
        f"{width} x {height}": partial(build, machine, width, height) for width, height in sizes
    }
