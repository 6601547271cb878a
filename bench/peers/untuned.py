"""Tiny, medium and large cases of every workload, with shapes drawn from a seed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

import checksum
import gemm
import matrices
import mlp
import sobel
import spmv
from case import Case
from machines import Gpu, Machine

Named = Iterator[tuple[str, Callable[[str], Case]]]


class Shapes:
    def __init__(self, machine: Machine, seed: int) -> None:
        self.machine = machine
        self.rng = np.random.default_rng(seed)
        # A GPU's large cases are this many times as large.
        self.scale = 20 if isinstance(machine, Gpu) else 1

    def between(self, low: float, high: float) -> int:
        """Return a length that is uniform in its logarithm."""
        return int(np.exp(self.rng.uniform(np.log(low), np.log(high + 1))))

    def sizes(self, smallest: float, largest: float, count: int) -> list[int]:
        """Return `count` sizes that spread over the whole range."""
        edges = np.geomspace(smallest, largest * self.scale, count + 1)
        return [self.between(edges[i], edges[i + 1]) for i in range(count)]

    def factors(self, product: int, count: int, spread: float) -> list[int]:
        """Return lengths with about this product, whose logarithms differ by about `spread`."""
        logarithms = self.rng.normal(0, spread, count)
        lengths = np.exp(logarithms - logarithms.mean()) * product ** (1 / count)
        return [max(1, round(length)) for length in lengths]

    def spmv(self) -> Named:
        for index, entries in enumerate(self.sizes(1e3, 2e6, 16)):
            per_row = self.between(2, 60)
            rows = max(20, per_row, entries // per_row)
            cols, band = self.between(rows / 8, rows * 8), self.between(per_row, rows)
            points = int(self.rng.choice([7, 27]))
            side = round((entries / points) ** (1 / 3))
            scale = max(6, int(np.log2(entries / 16)))
            name, pattern = [
                (
                    f"{rows} x {cols}, {per_row} a row",
                    partial(matrices.scattered, rows, cols, per_row),
                ),
                (
                    f"{rows} rows, {per_row} in a band of {band}",
                    partial(matrices.scattered, rows, rows, per_row, band),
                ),
                (f"{points}-point stencil, {side}^3", partial(matrices.stencil, side, points)),
                (f"R-MAT, 2^{scale}", partial(matrices.power_law, scale)),
            ][index % 4]
            dtype = str(self.rng.choice(["float32", "float64"]))
            yield (
                f"{name}, {dtype}",
                partial(spmv.build, self.machine, partial(distinct, pattern), dtype),
            )

    def gemm(self) -> Named:
        for index, work in enumerate(self.sizes(1e3, 5e9, 80)):
            m, n, k = self.factors(work, 3, (0.3, 2)[index % 2])
            dtype = ("float32", "float64")[index // 2 % 2]
            if m * n + n * k + k * m < 2e7 * self.scale:
                yield (
                    f"{m} x {n} x {k}, {dtype}",
                    partial(gemm.build, self.machine, (m, n, k), dtype),
                )
        yield from self.thin_products()

    def thin_products(self) -> Named:
        """Yield vectors, few rows, short sums and stacks, with operands by rows or by columns."""
        ranges = [(1, 1), (2, 8), (5, 40), (33, 400), (200, 5000), (2000, 1e6)]
        for index, elements in enumerate(self.sizes(2e4, 3e6, 80)):
            while True:
                m, n, k = (self.between(*self.rng.choice(ranges)) for _ in range(3))
                count = self.between(2, 20_000) if index % 5 == 0 else 1
                is_near = elements / 2 <= count * (m * n + n * k + k * m) <= elements
                if is_near and min(m, n, k) <= 40:
                    break
            by_columns = bool(self.rng.random() < 0.25), bool(self.rng.random() < 0.25)
            dtype = ("float32", "float64")[index % 2]
            shape = (m, n, k) if count == 1 else (count, m, n, k)
            turned = " and ".join(compress("AB", by_columns))
            stack = f"{count} of " if count > 1 else ""
            name = f"{stack}{m} x {n} x {k}, {dtype}" + (turned and f", {turned} by columns")
            yield name, partial(gemm.build, self.machine, shape, dtype, by_columns=by_columns)

    def mlp(self) -> Named:
        for work in self.sizes(1e3, 5e9, 30):
            width = self.between(max(4, (work / 1e6) ** 0.5), min(2000, work**0.5))
            widths = [self.between(width / 3, width * 2) for _ in range(self.rng.integers(2, 7))]
            batch = max(1, work // int(np.dot(widths[1:], widths[:-1])))
            name = f"{'-'.join(map(str, widths))}, batch {batch}"
            yield name, partial(mlp.build, self.machine, widths, batch, "float32")

    def sobel(self) -> Named:
        for pixels in self.sizes(1e2, 1e7, 12):
            width, height = (max(3, side) for side in self.factors(pixels, 2, 1))
            yield f"{width} x {height}", partial(sobel.build, self.machine, 1, width, height)

    def checksum(self) -> Named:
        # One peer reads whole words.
        for size in (size // 4 * 4 for size in self.sizes(1e1, 5e7, 6)):
            for algorithm in ("sum32", "crc32"):
                yield (
                    f"{algorithm}, {size} bytes",
                    partial(checksum.build, self.machine, size, algorithm),
                )


def distinct(pattern: Callable[[], Any], random: Callable[[int], Any], _dtype: str) -> Any:
    made = pattern()
    return matrices.with_values(made, random(made.nnz))


def cases(machine: Machine, seed: int, workload: str) -> dict[str, Callable[[str], Case]]:
    return dict(getattr(Shapes(machine, seed), workload)())
