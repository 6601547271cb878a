"""The table and the chart of docs/performance.md."""

import math
import re
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from case import Result
from matrices import REAL


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "us")
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"


def plan_cost(result: Result) -> str:
    if not result.plan_seconds or not result.best_peer:
        return ""
    saved = result.seconds[result.best_peer] - result.seconds["ferry"]
    calls = f"{math.ceil(result.plan_seconds / saved):,}" if saved > 0 else "never"
    return f"{duration(result.plan_seconds)}, {calls}"


def markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


SPEED_HEADER = (
    markdown_row(
        "Workload", "Case", "ferry", "Best peer", "Ratio", "Of ceiling", "Plan, calls to repay"
    )
    + "\n|---|---|--:|---|--:|--:|--:|"
)


def speed_row(result: Result) -> str:
    ours, peer = result.seconds["ferry"], result.best_peer
    return markdown_row(
        result.workload,
        result.name,
        duration(ours),
        f"{peer}, {duration(result.seconds[peer])}" if peer else "none",
        f"{result.ratio:.2f}" if result.ratio else "",
        f"{result.ceiling_seconds / ours:.0%}" if result.ceiling_seconds else "in cache",
        plan_cost(result),
    )


def error_table(results: list[Result]) -> list[str]:
    products = [r for r in results if r.workload == "gemm" and "cuBLAS TF32" in r.errors]
    squares = [r for r in products if re.match(r"(\d{4}) x \1 x \1", r.name)]
    if not squares:
        return []
    names = list(squares[0].errors)
    lines = ["", "GEMM's relative error beside its time:", "", markdown_row("Case", *names)]
    lines.append("|---|" + "--:|" * len(names))
    for r in squares:
        lines.append(
            markdown_row(r.name, *(f"{r.errors[n]:.1e} in {duration(r.seconds[n])}" for n in names))
        )
    return lines


def spread_table(results: list[Result]) -> list[str]:
    """Return each workload's mean and worst ratio."""
    lines = ["", markdown_row("Workload", "Cases", "Mean ratio", "Under 0.8", "Worst")]
    lines.append("|---|--:|--:|--:|---|")
    for workload, group in groupby(results, lambda r: r.workload):
        ratios = {r.name: r.ratio for r in group if r.ratio}
        worst = min(ratios, key=ratios.__getitem__, default=None)
        if worst is None:
            continue
        counts = (
            len(ratios),
            f"{geometric_mean(ratios.values()):.2f}",
            sum(r < 0.8 for r in ratios.values()),
        )
        lines.append(markdown_row(workload, *map(str, counts), f"{ratios[worst]:.2f}: {worst}"))
    return lines


def sparse_tables(results: list[Result]) -> list[str]:
    """Return the planner's choices for each family, and the means over families."""
    sparse = [r for r in results if r.entries and r.ratio]
    if not sparse:
        return []

    def family_of(result: Result) -> str:
        return REAL if result.name.startswith(REAL) else result.name.rpartition(", ")[0]

    def joined(cells: list[str]) -> str:
        return " / ".join(dict.fromkeys(cells))

    lines = ["", "SpMV by family, in float32 / float64, with times in ms per 10^7 entries:", ""]
    lines.append(
        markdown_row(
            "Family", "Entries", "Storage", "Bytes per entry", "Copying", "Planning", "Mean ratio"
        )
    )
    lines.append("|---|--:|---|--:|--:|--:|--:|")
    means, large = [], []
    for family, group in groupby(sparse, family_of):
        cases = list(group)
        means.append(mean := geometric_mean(r.ratio or 1 for r in cases))
        if family == REAL:
            sizes = f"{min(r.entries for r in cases):,} to {max(r.entries for r in cases):,}"
            lines.append(markdown_row(f"{len(cases)} real cases", sizes, *[""] * 4, f"{mean:.2f}"))
            continue
        if all(r.ceiling_seconds for r in cases):
            large.append(mean)
        stored = [r.storage.removesuffix(" bytes per entry").rpartition(", ") for r in cases]
        cells = [joined([parts[i] for parts in stored]) for i in (0, 2)]
        for times in (
            [r.copy_seconds for r in cases],
            [r.plan_seconds - r.copy_seconds for r in cases],
        ):
            cells.append(" / ".join(f"{time * 1e10 / cases[0].entries:.1f}" for time in times))
        lines.append(markdown_row(family, f"{cases[0].entries:,}", *cells, f"{mean:.2f}"))
    worst = min(sparse, key=lambda r: r.ratio or 1)
    summary = f"The mean over families is {geometric_mean(means):.2f}"
    if large:
        summary += f", and {geometric_mean(large):.2f} over those that miss the cache once packed"
    return [*lines, "", f"{summary}. The worst case is {worst.name}, at {worst.ratio:.2f}."]


def draw_chart(results: list[Result], title: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    compared = [(f"{r.workload}: {r.name}", r.ratio) for r in reversed(results) if r.ratio]
    labels, ratios = zip(*compared, strict=True)
    figure = Figure(figsize=(9, 1 + 0.2 * len(labels)), layout="constrained")
    axes = figure.add_subplot(xscale="log", title=title, xlabel="best peer's time / ferry's time")
    colours = ["#2a7ab0" if ratio >= 1 else "#c8553d" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    ticks = [0.5, 1, 2, 4, 8, 16]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set(xlim=(min(*ratios, 0.6) / 1.3, max(ratios) * 1.4), ylim=(-1, len(labels)))
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ferry"}):
        figure.savefig(path, metadata={"Date": None})


def write_docs(
    folder: Path, device: str, hardware: str, ceilings: str, results: list[Result]
) -> None:
    """Replace this device's part of performance.md, and its chart."""
    chart = f"performance-{device}.svg"
    listed = [r for r in results if not r.name.startswith(REAL)]
    draw_chart(listed, hardware, folder / chart)
    lines = [f"{hardware}. {ceilings}", "", f"![Ratios against the best peer]({chart})", ""]
    lines += [SPEED_HEADER, *map(speed_row, listed), *sparse_tables(results), *error_table(results)]
    page = folder / "performance.md"
    start, end = f"<!-- {device} -->\n", f"\n<!-- end {device} -->"
    before, rest = page.read_text().split(start)
    page.write_text(before + start + "\n".join(lines) + end + rest.split(end)[1])
