"""What is known of each capture. Counts and times come from its events; the findings are model-labelled."""

from dataclasses import dataclass, field
from typing import Any

from gpuwhy.model.units import MS, US


@dataclass(frozen=True)
class Label:
    name: str
    first: str = ""  # the findings that may come first
    count: int | None = None  # of the main loop
    each_ns: float | None = None  # its median or its mean
    never: str = ""


LABELS = [
    Label("mnist_0_baseline", "input-bound gpu-gap"),
    Label("mnist_1_nvtx", "input-bound", 59),
    Label("mnist_2_workers", "input-bound", 59, 117 * MS),
    Label("mnist_3_pinned", "input-bound", 59, 135 * MS),
    Label("mnist_4_amp", "input-bound", 59),
    Label("tensorrt_realcugan", "gpu-bound", 137, 102 * MS),
    Label("gaussian", "gpu-bound", 4095),
    Label("game_of_life", "gpu-bound", 5000),
    Label("windows_frames", "gpu-gap input-bound", 40, never="alloc-in-loop"),
    Label("vector_add_one_thread", "few-threads"),
    Label("vector_add_prefetch", "page-faults"),
    Label("four_streams", "startup"),
    Label("windows_small", "startup"),
    Label("cudf_2020", "startup"),
    Label("cupy_2020", "alloc-in-loop startup"),
    Label("cudnn_darknet19", "gpu-bound"),
    Label("orin_camera_slow_kernel", "source-paced", 170, 40 * MS),
    Label("orin_camera_fast_kernel", "source-paced", 651, 40 * MS),
    Label("orin_llm", "gpu-bound", 127, 16.8 * MS, "cpu-loop"),
    Label("video_decode", "codec-bound"),
    Label("openmp_map_each_step", "round-trip", 50, 548 * MS),
    Label("openmp_data_region", "gpu-bound", 50, 21.3 * MS),
    Label("streams_then_graph", "launch-bound", 1000, 16.4 * US),
    Label("openacc_setup_loop", "startup", 100, 75 * US, "alloc-in-loop"),
    Label("two_variants", "", 10, 7.3 * MS),
    Label("size_sweep", "", 22, never="slowdown"),
    Label("chunked_streams", "copy-bound startup", 100, never="round-trip"),
    Label("nano_tensorrt_yolo", "startup"),
    Label("resnet50_workers0", "input-bound", 6, 176 * MS),
    Label("resnet50_workers4", "", 6, 127 * MS, "input-bound"),
    Label("mlp_eager", "launch-bound", 7, 2.35 * MS),
    Label("mlp_cuda_graph", "gpu-bound", 7, 0.9 * MS),
    Label("bert_h100", "launch-bound", 1, 4.4 * MS),
    Label("sglang_prefill", "gpu-bound", 1, 493 * MS, "startup"),
    Label("vllm_decode", "gpu-bound", 1, 10.74 * MS, "startup"),
    Label("llama_fp32_no_cache", "full-precision growing-input", 12, 11.2 * MS),
    Label("llama_bf16_cached", "launch-bound", 12, 3.2 * MS),
    Label("timesformer_h100", "cpu-loop", 1),
    Label("compiled_bf16", "gpu-bound", never="full-precision"),
    Label("resnet18_no_pool", "alloc-in-loop", 5),
    Label("resnet50_long_last_step", "", 6, 123 * MS),
    Label("deepseek_train", "gpu-bound", 1),
    Label("many_all_reduces", "launch-bound"),
    Label("nccl_sizes", "launch-bound"),
    Label("alexnet", "startup"),
    Label("nano_yolo", "gpu-bound"),
    Label("googlenet_dla", "accelerator-bound dla-fallback", never="reformat-heavy"),
    Label("googlenet_gpu", "accelerator-bound dla-fallback", never="reformat-heavy"),
    Label("small_grid", "few-threads"),
]


@dataclass(frozen=True)
class Pair:
    title: str
    before: str
    change: dict[str, Any]
    after: str
    after_options: dict[str, Any] = field(default_factory=dict)
    gains: bool = True


PAIRS = [
    Pair(
        "ResNet-50: load data in the background",
        "resnet50_workers0",
        {"fix": "input-bound"},
        "resnet50_workers4",
    ),
    Pair("MLP: a CUDA graph", "mlp_eager", {"fix": "launch-bound"}, "mlp_cuda_graph"),
    Pair(
        "OpenMP: keep the arrays on the GPU",
        "openmp_map_each_step",
        {"fix": "round-trip"},
        "openmp_data_region",
    ),
    Pair(
        "Two streams: a CUDA graph",
        "streams_then_graph",
        {"fix": "launch-bound"},
        "streams_then_graph",
        {"loop": 2},
    ),
    Pair(
        "Llama: bf16, a KV cache and no `.item()`",
        "llama_fp32_no_cache",
        {"fix": ["growing-input", "full-precision", "implicit-sync"]},
        "llama_bf16_cached",
    ),
    Pair(
        "Camera: a histogram kernel 180 times as fast",
        "orin_camera_slow_kernel",
        {"speedup": {"kernel:hist": 180}},
        "orin_camera_fast_kernel",
        gains=False,
    ),
    Pair("MNIST: pinned memory", "mnist_2_workers", {"fix": "pageable-copy"}, "mnist_3_pinned", gains=False),
    Pair(
        "MNIST: mixed precision, as kernels 1.3 times as fast",
        "mnist_3_pinned",
        {"speedup": {"kernel:*": 1.3}},
        "mnist_4_amp",
        gains=False,
    ),
]
