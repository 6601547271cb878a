"""Compare `auto` with the CPU and the GPU, from tiny jobs to large ones. Needs CuPy and SciPy.

Warm cases are Python calls in a process whose GPU is running. Cold ones are whole commands.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, pairwise, permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cupy
import numpy as np
import scipy.sparse

import ferry

DEVICES = ("cpu", "cuda", "auto")
Calls = dict[str, Callable[[], object]]
Turns = dict[str, list[float]]
Workload = dict[str, Callable[..., Any]]
"""A function of arrays for each of the devices."""


class Inputs:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def sizes(self, least: float, most: float, count: int) -> list[int]:
        """Return a random size from each of `count` equal steps of the logarithm."""
        steps = np.geomspace(least, most, count + 1)
        return [round(low * (high / low) ** self.rng.random()) for low, high in pairwise(steps)]

    def array(self, dtype: str, *shape: int) -> Any:
        return np.resize((self.rng.random(100_003) * 50).astype(dtype), shape)

    def matrix(self, rows: int) -> Any:
        columns = (np.arange(rows)[:, None] + self.rng.integers(0, 2000, 16)) % rows
        parts = self.array("float64", 16 * rows), columns.ravel(), 16 * np.arange(rows + 1)
        return scipy.sparse.csr_array(parts, shape=(rows, rows))

    def weights(self, *widths: int) -> list[Any]:
        """Return layers whose outputs are as large as their inputs."""
        return [self.array("float32", out, into) / (25 * into) for into, out in pairwise(widths)]


def unplanned(function: Callable[..., Any]) -> Workload:
    return {device: partial(function, device=device) for device in DEVICES}


def jobs(inputs: Inputs) -> Iterator[tuple[str, Workload, list[Any]]]:
    for dtype in ("float32", "float64"):
        for n in inputs.sizes(8, 3000, 9):
            yield f"gemm {n}^3 {dtype}", unplanned(ferry.gemm), [inputs.array(dtype, n, n)] * 2
    for m in inputs.sizes(1, 1000, 3):
        pair = [inputs.array("float32", m, 2000), inputs.array("float32", 2000, 2000)]
        yield f"gemm {m} x 2000 x 2000", unplanned(ferry.gemm), pair
    for widths, most in [((784, 256, 128, 10), 60_000), ((2048, 2048, 2048), 2000)]:
        weights = inputs.weights(*widths)
        networks: Workload = {device: ferry.MLP(weights, device=device) for device in DEVICES}
        for batch in inputs.sizes(1, most, 5):
            name = "-".join(map(str, widths))
            yield f"mlp {name} batch {batch}", networks, [inputs.array("float32", batch, widths[0])]
    for rows in inputs.sizes(100, 1e6, 6):
        matrix = inputs.matrix(rows)
        plans: Workload = {device: ferry.SparseMatrix(matrix, device).dot for device in DEVICES}
        yield f"spmv {rows} rows", plans, [inputs.array("float64", rows)]
    for side in inputs.sizes(16, 12_000, 5):
        yield f"sobel {side}^2", unplanned(ferry.sobel), [inputs.array("uint8", side, side)]
    for size in inputs.sizes(100, 3e8, 5):
        yield f"checksum {size}", unplanned(ferry.checksum), [inputs.array("uint8", size)]


def on_gpu(workload: Workload, arrays: list[Any]) -> Calls:
    """Return calls that take and leave their arrays on the GPU."""
    there = list(map(cupy.asarray, arrays))

    def call(device: str) -> None:
        if device != "cpu":
            workload[device](*there)
        elif not isinstance(result := workload[device](*map(cupy.asnumpy, there)), int):
            cupy.asarray(result)
        cupy.cuda.Stream.null.synchronize()

    return {device: partial(call, device) for device in DEVICES}


def warm_cases(inputs: Inputs) -> Iterator[tuple[str, Calls]]:
    ferry.checksum(b"start", device="cuda")
    for i, (name, workload, arrays) in enumerate(jobs(inputs)):
        yield f"{name}, host", {device: partial(workload[device], *arrays) for device in DEVICES}
        if i % 3 == 0:
            yield f"{name}, device", on_gpu(workload, arrays)


def cold_cases(inputs: Inputs, command: str, folder: Path) -> Iterator[tuple[str, Calls]]:
    def case(name: str, *words: str) -> tuple[str, Calls]:
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        line = [command, *words, "--json", "--device"]
        return f"{name}, cold", {device: partial(run, [*line, device]) for device in DEVICES}

    for n in [*inputs.sizes(100, 4000, 1), *inputs.sizes(4000, 11_000, 2)]:
        np.save(folder / "a.npy", inputs.array("float64", n, n))
        yield case(f"gemm {n}^3 float64", "gemm", "a.npy", "a.npy")
    yield case(f"checksum {8 * n * n}", "checksum", "a.npy")
    np.savez(folder / "net.npz", **{f"{i}.weight": inputs.weights(1024, 1024)[0] for i in range(8)})
    np.save(folder / "x.npy", inputs.array("float32", batch := inputs.sizes(1e4, 1e5, 1)[0], 1024))
    yield case(f"mlp 8 x 1024^2 batch {batch}", "mlp", "net.npz", "x.npy")
    scipy.sparse.save_npz(folder / "a.npz", inputs.matrix(100_000), compressed=False)
    yield case("spmv 100000 rows", "spmv", "a.npz")
    ferry.write_image(folder / "a.png", inputs.array("uint8", 2160, 3840))
    yield case("sobel 3840 x 2160", "sobel", "a.png")


def window(call: Callable[[], object], seconds: float) -> list[float]:
    """Return the times of as many calls as fill `seconds`, and of one at least."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def turn_medians(calls: Calls, turn_seconds: float, total_seconds: float) -> Turns:
    """Give the devices short turns, in every order, and return the median time of each turn.

    After the GPU's turn the CPU's threads are asleep and its caches cold. So no device always
    follows the same one, and the first half of each turn does not count.
    """
    turns: Turns = {device: [] for device in calls}
    end = time.perf_counter() + total_seconds
    for order in cycle(permutations(DEVICES)):
        best = min(min(seen, default=math.inf) for seen in turns.values())
        for device in order:
            seen = turns[device]
            if device == "auto" or len(seen) < 2 or min(seen) < 4 * best:
                ten_calls = 10 * min(seen, default=0)
                times = window(calls[device], min(max(ten_calls, turn_seconds), 4 * turn_seconds))
                seen.append(statistics.median(times[len(times) // 2 :]))
        if time.perf_counter() > end:
            break
    return turns


def loss(turns: list[float], best: list[float]) -> float:
    """Compare turn by turn, since a shared host's speed jumps twofold every few milliseconds."""
    return statistics.median(own / other for own, other in zip(turns, best, strict=False))


def summary(losses: list[float]) -> str:
    close = sum(each <= 1.15 for each in losses)
    return f"within 15% of the best in {close}, and at worst takes {max(losses):.2f} times as long"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="picks the sizes")
    parser.add_argument("--command", default=shutil.which("ferry"), help="the ferry command")
    options = parser.parse_args()
    inputs = Inputs(options.seed)
    losses, first_losses, gpu_wins = [], [], 0

    def judge(name: str, turns: Turns, first_pick: str, reason: str = "") -> None:
        nonlocal gpu_wins
        seconds = {device: statistics.median(seen) for device, seen in turns.items()}
        best = min("cpu", "cuda", key=seconds.__getitem__)
        losses.append(loss(turns["auto"], turns[best]))
        first_losses.append(loss(turns[first_pick], turns[best]))
        gpu_wins += best == "cuda"
        times = "".join(f"{seconds[device] * 1e6:11.1f}" for device in DEVICES)
        print(f"{name:44}{times}{losses[-1]:6.2f}{first_losses[-1]:6.2f}  {reason}", flush=True)

    print(f"{'microseconds':44}{''.join(f'{device:>11}' for device in DEVICES)}  loss first")
    with TemporaryDirectory() as folder:
        for name, calls in cold_cases(inputs, options.command, Path(folder)):
            judge(name, turn_medians(calls, 0.01, 1.4), "auto")
    for name, calls in warm_cases(inputs):
        calls["auto"]()
        first_pick = "cpu" if str(ferry.last_choice()).startswith("cpu") else "cuda"
        judge(name, turn_medians(calls, 0.002, 0.15), first_pick, str(ferry.last_choice()))
    print(f"The GPU wins {gpu_wins} of {len(losses)} cases. auto is {summary(losses)}.")
    print(f"The device of its first call is {summary(first_losses)}.")


if __name__ == "__main__":
    main()
