"""Time each workload beside every peer that is installed, and check all the outputs."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

# These slow OpenBLAS down, and are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# The idle threads of MKL and OpenBLAS then stop spinning within the pause between contenders.
os.environ["KMP_BLOCKTIME"] = "20"
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "25"

import checksum
import gemm
import mlp
import report
import sobel
import spmv
import untuned
from case import Case, Result
from machines import Gpu, Machine, WallClock

HERE = Path(__file__).resolve().parent
WORKLOADS = {module.__name__: module.cases for module in (spmv, gemm, mlp, sobel, checksum)}


def build_native_peers() -> Path:
    folder = HERE.parents[1] / "build" / "peers"
    for step in (["-S", HERE / "native", "-B", folder], ["--build", folder, "--parallel"]):
        subprocess.run(["cmake", *map(str, step)], check=True, stdout=sys.stderr)
    return folder


def measure(
    machine: Machine, workload: str, case: Case, bandwidth: float, rates: dict[str, float]
) -> Result:
    calls = case.contenders | case.for_reference
    errors = {}
    for name, call in calls.items():
        # Contenders share an output, so what the one before left there is wiped first.
        if not isinstance(call, WallClock) and getattr(output := call(), "ndim", 0) > 0:
            output[...] = 0
        errors[name] = case.error_of(call())
        if name in case.contenders and not errors[name] <= case.tolerance:
            sys.exit(f"{name} is wrong on {workload} {case.name}: its error is {errors[name]:.3g}")
    arithmetic, memory = case.operations / rates[case.unit], case.bytes / bandwidth
    streams = bool(case.pacers) or (memory > arithmetic and case.bytes >= machine.cache_bytes)
    pacers = case.pacers or (machine.pacers(int(case.bytes)) if streams else {})
    seconds = machine.seconds(calls | pacers)
    memory = min((seconds.pop(name) for name in pacers), default=memory)
    ceiling = memory if streams else arithmetic if arithmetic >= memory else 0
    peers = [name for name in case.contenders if name != "ferry"]
    plan = case.plan_seconds, case.entries, case.storage, case.copy_seconds
    return Result(workload, case.name, seconds, errors, peers, ceiling, *plan)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python bench/peers", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help='run cases that match, as "gemm 4096"'
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--untuned", type=int, metavar="SEED", help="draw the cases' shapes instead")
    kinds.add_argument("--docs", type=Path, help="rewrite the table and chart in this folder")
    parser.add_argument("--native", type=Path, help="a finished build of bench/peers/native")
    parser.add_argument("--verbose", action="store_true", help="print every peer's time and error")
    options = parser.parse_args()

    machine = (Gpu if options.device == "cuda" else Machine)(options.native or build_native_peers())
    if options.untuned is not None:
        machine.pause_seconds /= 5
    bandwidth, rates = machine.read_bandwidth(), machine.operations_per_second()
    listed = ", ".join(f"{unit} {rate / 1e9:,.0f} GFLOP/s" for unit, rate in rates.items())
    ceilings = f"Ceilings: reading {bandwidth / 1e9:,.0f} GB/s, {listed}."
    print(f"{machine.description()}. {ceilings}\n\n{report.SPEED_HEADER}")
    results = []
    for workload, cases in WORKLOADS.items():
        drawn = options.untuned is not None
        chosen = untuned.cases(machine, options.untuned, workload) if drawn else cases(machine)
        for name, build in chosen.items():
            if not re.search(options.pattern, f"{workload} {name}"):
                continue
            results.append(result := measure(machine, workload, build(name), bandwidth, rates))
            print(report.speed_row(result), flush=True)
            if options.verbose:
                each = (
                    f"{n} {report.duration(s)} {result.errors[n]:.1e}"
                    for n, s in result.seconds.items()
                )
                print("    " + "; ".join([*each, result.storage]), flush=True)
    print(
        *(report.sparse_tables if options.untuned is None else report.spread_table)(results),
        sep="\n",
    )
    if options.docs:
        report.write_docs(options.docs, machine.device, machine.description(), ceilings, results)


main()
