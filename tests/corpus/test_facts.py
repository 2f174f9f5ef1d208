"""What is known about each real capture."""

import pytest

import gpuwhy
from gpuwhy.model.units import MS, SECOND
from tests.support import by
from tests.support.optional import real, real_capture, real_report

TOP_FINDING = {
    "input-bound": "mnist_1_nvtx mnist_2_workers mnist_3_pinned mnist_4_amp resnet50_workers0",
    "input-bound gpu-gap": "mnist_0_baseline windows_frames",
    "gpu-bound": "resnet50_workers4 tensorrt_realcugan gaussian game_of_life cudnn_darknet19 mlp_cuda_graph",
    "few-threads": "vector_add_one_thread",
    "page-faults": "vector_add_prefetch",
    "startup": "four_streams windows_small cudf_2020 nano_tensorrt_yolo alexnet",
    "alloc-in-loop startup": "cupy_2020",
    "launch-bound": "mlp_eager bert_h100",
    "copy-bound": "two_gpus_trimmed",
}
TOP = {name: ids.split() for ids, names in TOP_FINDING.items() for name in names.split()}
WITHOUT_WORK = ["tensorrt_ranges_only", "api_only", "xavier_no_cuda", "cpu_only"]
OTHERS = "xavier_darknet openacc_v9 multi_gpu_v16 ranks event_sync nanoseconds triton amd_mi250".split()


def wait(name, api):
    return by(real_report(name)["waits"], "api")[api]


@pytest.mark.parametrize("name", TOP)
def test_the_top_finding(name):
    assert real_report(name)["findings"][0]["id"] in TOP[name]


@pytest.mark.parametrize("name", WITHOUT_WORK)
def test_what_is_missing_is_said(name):
    found = real_report(name)
    assert found["findings"] == []
    assert {"no-cuda", "no-gpu-work"} & set(by(found["notices"], "id"))


def test_a_run_without_cuda_or_samples_spans_its_os_calls():
    assert "3,016 OS calls over 995 ms" in real_report("xavier_no_cuda")["verdict"]


@pytest.mark.parametrize("name", [*TOP, *OTHERS])
def test_the_partition_and_the_replay_account_for_the_time(name):
    found, replayed = real_report(name), real_capture(name).whatif()
    length = found["window"]["end_ns"] - found["window"]["start_ns"]
    assert sum(found["time"].values()) == length
    assert replayed.baseline_ns == pytest.approx(replayed.recorded_ns, rel=0.01)
    assert replayed.run_baseline_ns == pytest.approx(length, rel=0.01)
    assert len(repr(real_capture(name).report()).splitlines()) <= 65


@pytest.mark.parametrize(
    ("name", "count", "median_ms"),
    [
        ("mnist_1_nvtx", 59, None),
        ("tensorrt_realcugan", 137, None),
        ("game_of_life", 5000, None),
        ("windows_frames", 40, None),
        ("resnet50_workers0", 6, 176),
        ("resnet50_workers4", 6, 127),
        ("mlp_eager", 7, 2.35),
        ("mlp_cuda_graph", 7, 0.90),
    ],
)
def test_iterations(name, count, median_ms):
    found = real_report(name)["iterations"]
    assert found["count"] == count
    assert median_ms is None or found["median_ns"] == pytest.approx(median_ms * MS, rel=0.04)


@pytest.mark.parametrize(
    ("name", "api", "seconds"),
    [
        ("gaussian", "cudaMalloc", 0.111),
        ("windows_small", "cudaMalloc", 0.128),
        ("cudf_2020", "cudaMemsetAsync", 2.03),
        ("cupy_2020", "cudaMalloc", 0.377),
        ("nano_tensorrt_yolo", "cudaStreamCreateWithFlags", 5.07),
        ("nano_tensorrt_yolo", "cudaMemGetInfo", 4.93),
        ("nano_tensorrt_yolo", "cudaFree", 3.07),
        ("xavier_darknet", "cudaFree", 1.04),
    ],
)
def test_initialisation(name, api, seconds):
    assert wait(name, api)["startup_ns"] == pytest.approx(seconds * SECOND, rel=0.01)


@pytest.mark.parametrize(
    ("name", "api", "seconds"),
    [("cudnn_darknet19", "cuMemFree", 2.6), ("tensorrt_realcugan", "cuStreamSynchronize", 14.6)],
)
def test_long_calls_are_waiting_for_kernels(name, api, seconds):
    found = wait(name, api)
    assert found["total_ns"] == pytest.approx(seconds * SECOND, rel=0.02)
    assert found["waited_for_gpu_ns"] > 0.8 * found["total_ns"]


def test_calls_per_frame_without_ranges():
    counts = by(real_report("windows_frames")["calls_per_iteration"])
    assert [counts[name]["per_iteration"] for name in ("cudaMalloc", "cudaMemcpy", "cudaFree")] == [3, 3, 3]
    assert by(real_report("windows_frames")["findings"], "id")["alloc-in-loop"]["minor"]


def test_two_processes_wait_at_once_and_their_launches_block():
    found = wait("two_gpus_trimmed", "cudaStreamSynchronize")
    assert (round(found["total_ns"] / MS), round(found["wall_ns"] / MS)) == (857, 429)
    assert (
        sum(wait("two_gpus_trimmed", api)["count"] for api in ("cudaLaunchKernel", "cudaLaunchKernelExC"))
        == 136
    )


def test_removing_syncs_saves_no_more_than_the_idle_time():
    assert 0 < by(real_report("gaussian")["findings"], "id")["sync-per-launch"]["saving_ns"] <= 65 * MS


def test_skewed_clocks_are_reported():
    assert round(real_report("xavier_darknet")["clock_skew_ns"] / 1000) == 134


def test_a_session_is_not_a_capture():
    with pytest.raises(gpuwhy.CaptureError, match="Visual Profiler session"):
        gpuwhy.open(*real("xml_session"))
