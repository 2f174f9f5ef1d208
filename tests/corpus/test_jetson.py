"""Real text, logs and reports. The expected figures are read off the files."""

import gzip
import re

import pytest

import gpuwhy
from tests.support import by
from tests.support.optional import real, real_report


def test_digits_grouped_in_fours():
    report = real_report("nsys_stats_nano")
    free = by(report["api"], "name")["cudaFree"]
    assert (free["count"], free["total_ns"]) == (38, 794_847_270) and report["networks"][0]["count"] == 13_583
    assert by(report["transfers"], "kind")["HtoD"]["bytes"] == 26_959_009_000
    assert "unread-lines" not in by(report["notices"], "id")
    with pytest.raises(gpuwhy.CaptureError, match="ends before its tables"):
        real_report("nsys_cut_short")


@pytest.mark.parametrize(
    ("summary", "trace"),
    [("nvprof_summary.txt", "nvprof_gpu_trace.txt"), ("nvprof_summary.csv", "nvprof_gpu_trace.csv.gz")],
)
def test_a_summary_and_a_trace_of_one_program_agree(summary, trace):
    first, second = (
        {row["name"]: row["count"] for row in real_report(name)["kernels"]} for name in (summary, trace)
    )
    assert first == second and len(first) > 3


@pytest.mark.parametrize(
    ("name", "samples", "model"),
    [
        ("agx_orin", 2499, "AGX Orin"),
        ("tx2", 432, "TX2"),
        ("xavier_nx", 103, "Xavier NX"),
        ("orin_root", 43, "AGX Orin"),
    ],
)
def test_tegrastats(name, samples, model):
    raw = real(name)[0].read_bytes()
    loads = [
        int(each)
        for each in re.findall(rb"GR3D_FREQ (\d+)%", gzip.decompress(raw) if name == "agx_orin" else raw)
    ]
    board = real_report(name)["board"]
    assert (board["samples"], board["model"]) == (samples, f"Jetson {model}")
    assert board["gpu_percent_mean"] == pytest.approx(sum(loads) / len(loads))
    assert (board["bytes_per_second"] is not None) == (name == "orin_root")


def test_trtexec():
    yolo = real_report("nano_yolo")
    assert [yolo["networks"][0][key] for key in ("per_second", "gpu_ns", "enqueue_ns")] == [
        41.7367,
        23_490_900,
        639_097,
    ]
    assert (
        yolo["findings"][0]["id"] == "gpu-bound"
        and "not real" in real_report("xavier_log_under_ncu")["verdict"]
    )
    for name, count, ms in (("googlenet_dla", 8, 3.60), ("resnet_fp32", 32, 2.12), ("resnet_fp16", 36, 1.02)):
        layers = real_report(name)["layers"]
        assert (len(layers), round(sum(each["total_ns"] / each["count"] for each in layers) / 1e6, 2)) == (
            count,
            ms,
        )
    found = {
        name: by(real_report(name)["findings"], "id")
        for name in ("googlenet_dla", "googlenet_gpu", "resnet_fp32", "resnet_fp16")
    }
    assert [name for name in found if "dla-fallback" in found[name]] == ["googlenet_dla", "googlenet_gpu"]
    assert [name for name in found if "full-precision" in found[name]] == ["resnet_fp32"]


def test_nsight_compute():
    rows = {row["name"].split("(")[0]: row for row in real_report("nvtx")["kernel_metrics"]}
    # It reads one array of 4 Mi doubles.
    assert rows["check_results_kernel"]["memory_bytes"] == pytest.approx(8 << 22, rel=0.01)
    assert {row["bound"] for row in rows.values()} == {"memory"}
    assert real_report("vector_add")["kernel_metrics"][0]["bound"] == "latency"


@pytest.mark.parametrize(
    ("name", "source", "runs"),
    [
        ("tensorrt_realcugan", "TensorRT", 137),
        ("nano_tensorrt_yolo", "TensorRT", 1),
        ("mlp_eager", "PyTorch", 7),
        ("resnet50_workers0", "PyTorch", None),
        ("cudnn_darknet19", "cuDNN", None),
    ],
)
def test_layers_of_timelines(name, source, runs):
    report = real_report(name)
    network = report["networks"][0]
    layers_ns = sum(each["total_ns"] for each in report["layers"] if each["network"] == network["name"])
    assert (network["source"], network["count"]) == (source, runs) and layers_ns > 0
    if runs:
        assert 0.7 < layers_ns / (network["gpu_ns"] * runs) < 1.001  # some work lies in no layer
