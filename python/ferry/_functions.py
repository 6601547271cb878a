"""The workloads that need no plan."""

from typing import Any, Literal, overload

from ferry import _core
from ferry._types import Array, DeviceName


def gemm(
    a: Array,
    b: Array,
    *,
    out: Array = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    device: DeviceName = None,
    variant: str = "auto",
) -> Array:
    """Return `alpha * a @ b + beta * out`.

    `a` and `b` are matrices, or stacks of them, with any strides. The result's type is
    `numpy.result_type(a, b, numpy.float32)`. The work runs where the arrays live; `device` sends
    host arrays elsewhere and back. `variant` names a kernel, as `ferry devices` lists them.
    """
    return _core.gemm(a, b, out, alpha, beta, device, variant)


def sobel(
    image: Array,
    scale: float = 1.0,
    *,
    anchor: Literal["center", "corner"] = "center",
    out: Array = None,
    device: DeviceName = None,
) -> Array:
    """Return `floor(min(255, sqrt(Gx**2 + Gy**2) * scale))`, with the border replicated.

    `image` is uint8, of shape (height, width) or (count, height, width). With the `corner` anchor,
    a pixel's window starts at that pixel.
    """
    return _core.sobel(image, out, scale, anchor, device)


@overload
def checksum(
    data: Any, algorithm: Literal["sum32", "crc32"] = ..., *, device: DeviceName = ...
) -> int: ...
@overload
def checksum(
    data: Any, algorithm: Literal["sum32", "crc32"] = ..., *, out: Array, device: DeviceName = ...
) -> Array: ...
def checksum(
    data: Any,
    algorithm: Literal["sum32", "crc32"] = "sum32",
    *,
    out: Array = None,
    device: DeviceName = None,
) -> Any:
    """Return the sum of the bytes modulo 2**32, or zlib's CRC-32.

    `data` is bytes or an array, read in row-major order. Returning an int waits for the GPU; give
    `out`, a single uint32, to leave the result there instead.
    """
    return _core.checksum(data, out, algorithm, device)
