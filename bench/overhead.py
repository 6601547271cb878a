"""Time what Python adds: importing ferry, and calls on tiny inputs. Usage: overhead.py [DEVICE]"""

import importlib
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import ferry

IMPORT = "import numpy, time; t = time.perf_counter(); import ferry; print(time.perf_counter() - t)"


def time_calls(name: str, device: str, make: Callable[[Any], Any]) -> None:
    ones = np.ones((4, 4), np.float32)
    a, x, image = make(ones), make(ones[0]), make(ones.astype(np.uint8))
    matrix = ferry.SparseMatrix(scipy.sparse.csr_array(ones), device)
    network = ferry.MLP([ones, ones], device=device)
    c, y, edges, total = map(make, (ones, ones[0], ones.astype(np.uint8), np.zeros(1, np.uint32)))
    calls: dict[str, Callable[[], Any]] = {
        "spmv": lambda: matrix @ x,
        "gemm": lambda: ferry.gemm(a, a),
        "mlp": lambda: network(x),
        "sobel": lambda: ferry.sobel(image),
        "spmv, out=": lambda: matrix.dot(x, out=y),
        "gemm, out=": lambda: ferry.gemm(a, a, out=c),
        "mlp, out=": lambda: network(x, out=y),
        "sobel, out=": lambda: ferry.sobel(image, out=edges),
        "checksum, out=": lambda: ferry.checksum(image, out=total),
        f"{name}'s own a @ a": lambda: a @ a,
    }
    print(f"{name} on {device}")
    for key, call in calls.items():
        # Few enough calls at a time that a GPU's queue never fills.
        seconds = np.median(timeit.repeat(call, number=200, repeat=50)) / 200
        print(f"  {key:22}{seconds * 1e6:6.2f} us")


imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
print(f"import ferry: {np.median(imports) * 1e3:.0f} ms")
if sys.argv[1:] == ["cuda"]:
    torch = importlib.import_module("torch")
    time_calls("PyTorch", "cuda", lambda array: torch.tensor(array, device="cuda"))
    time_calls("CuPy", "cuda", importlib.import_module("cupy").asarray)
else:
    time_calls("NumPy", "cpu", np.copy)
