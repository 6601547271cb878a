"""Answers computed by NumPy and SciPy alone."""

import numpy as np
from scipy import ndimage


def sobel(image, scale=1.0):
    pixels = np.asarray(image).astype(np.float64)
    gx, gy = (ndimage.sobel(pixels, axis, mode="nearest") for axis in (1, 0))
    return np.minimum(255, np.sqrt(gx**2 + gy**2) * scale).astype(np.uint8)


def gray(rgb):
    return (rgb[..., :3].astype(np.int64) @ [6968, 23434, 2366] >> 15).astype(np.uint8)


def relative_error(got, exact):
    return np.linalg.norm(np.asarray(got, np.float64) - exact) / np.linalg.norm(exact)
