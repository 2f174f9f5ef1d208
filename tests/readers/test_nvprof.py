import os
import subprocess
from pathlib import Path

import pytest

import gpuwhy
from tests.support import by, nvprof, optional


@pytest.fixture
def read(tmp_path):
    return lambda tables: gpuwhy.open(nvprof.write(tmp_path / "run.nvvp", tables))


def test_names_links_and_ranges(read):
    found = read(nvprof.tables()).report().to_dict()
    assert [(k["name"], k["total_ns"]) for k in found["kernels"]] == [("add(float*, int)", 1_000_000)]
    assert set(by(found["api"])) == {
        "cuInit",
        "cudaMalloc",
        "cudaMemcpy",
        "cudaLaunchKernel",
        "cudaDeviceSynchronize",
    }
    assert [(t["kind"], t["bytes"], t["pageable_count"]) for t in found["transfers"]] == [("HtoD", 65536, 1)]
    assert [(r["name"], r["total_ns"], r["gpu_ns"]) for r in found["ranges"]] == [
        ("compute", 1_025_000, 1_000_000)
    ]
    assert by(found["waits"], "api")["cudaDeviceSynchronize"]["waited_for_gpu_ns"] == 1_000_000
    assert (found["window"]["start_ns"], found["devices"][0]["name"]) == (0, "NVIDIA Tegra X1")


def test_a_record_without_a_time_and_an_unclosed_range_are_reported(read):
    tables = nvprof.tables()
    tables["MEMCPY"][0] |= {"start": 0, "end": 0}
    tables["MARKER"].pop()
    assert {"damaged-records", "unclosed-ranges"} <= set(read(tables).report().notices["id"])


def test_the_same_run_without_metrics_has_findings(read):
    assert read(nvprof.tables()).report().findings.height


def test_metrics_silence_the_findings_and_say_why(read):
    capture = read(nvprof.tables() | {"METRIC": [{"id": 1, "value": 3}]})
    found = capture.report()
    assert (found.findings.height, list(found.notices["id"])) == (0, ["collected-metrics"])
    with pytest.raises(gpuwhy.GpuwhyError, match="collected metrics"):
        capture.whatif("gpu-bound")


@pytest.mark.parametrize("name", ["openacc_v9", "nano_tensorrt_yolo"])
def test_totals_equal_those_of_the_real_nvprof(name, tmp_path):
    from tests.corpus.test_vendor_totals import assert_equal_to_nvprof, plain_copy

    tool = Path(optional.program("nvprof", "GPUWHY_TEST_NVPROF"))
    environment = os.environ | {"LD_LIBRARY_PATH": str(tool.parent.parent / "lib")}
    command = [tool, "-i", plain_copy(optional.real(name)[0], tmp_path), "--csv", "-u", "ns"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert_equal_to_nvprof(optional.real_report(name), done.stdout + done.stderr)
