import pytest

from dpu_tools import SOURCES, STRICT
from samples import dpu_binary, dpu_fields, region


@pytest.fixture(scope="module")
def host(tools):
    tools.compile("int main() {}")
    tools.shell(f"mv program empty; dpu-clang {STRICT} -DNR_TASKLETS=3 '{SOURCES}/add.c' -o add")
    tools.build_host("host.c")
    return tools


@pytest.mark.parametrize(
    "case",
    [
        "allocation",
        "freed_memory_is_cleared",
        "whole_server",
        "refusals",
        "queues",
        "faults",
        "scatter_gather",
        "checkpoint",
    ],
)
def test_the_c_interface(host, case):
    host.shell(f"./host-c {case}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stacks": [region(16, 8)] * 25}, "has 25 tasklets"),
        ({"stacks": [region(65528, 16)]}, "outside the DPU's memories"),
        ({"wram": {"region": region(1 << 27, 1 << 20), "data": b""}}, "in the wrong memory"),
        ({"symbols": {"CLOCKS_PER_SEC": region(1 << 27, 4)}}, "in the wrong memory"),
        ({"sites": 3}, "is malformed"),
    ],
)
def test_a_malformed_binary_is_refused(tools, changes, message):
    (tools.folder / "malformed").write_bytes(dpu_binary(dpu_fields(**changes)))
    error = tools.shell("./run-c malformed 1 1", status=1).stderr
    assert "invalid DPU binary: malformed: " in error
    assert message in error


def test_transfers_and_logs(host):
    assert host.shell("./host-c transfers").stdout == "=== DPU#0x10100 ===\nlaunch 2\n"


def test_the_cpp_interface(host):
    host.build_host("host.cpp", "c++ -std=c++11")
    assert host.shell("./host-cpp").stdout == "=== DPU#0x100 ===\nlaunch 2\ninvalid transfer\n"


def test_the_report_agrees_with_the_probe_on_any_number_of_cores(host):
    output, report = host.report("./host-c probe")
    assert host.report("taskset -c 0 ./host-c probe") == (output, report)
    assert (report["format"], report["modelled"]) == (1, True)
    seconds, joules = map(float, output.split())
    assert (report["seconds"]["total"], report["joules"]) == pytest.approx((seconds, joules))
    assert min(report["seconds"].values()) > 0
    assert [(launch["program"], launch["dpus"]) for launch in report["launches"]] == [
        ("add", 130)
    ] * 2
    assert report["instructions"] == sum(launch["instructions"] for launch in report["launches"])
