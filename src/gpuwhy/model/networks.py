"""The report's networks and their layers. docs/json.md describes the fields."""

from enum import StrEnum

from msgspec import Struct

from gpuwhy.model.units import SECOND


class Origin(StrEnum):
    """What a network is known from."""

    TENSORRT = "TensorRT"
    TRTEXEC = "trtexec"
    PYTORCH = "PyTorch"
    CUDNN = "cuDNN"
    ONNX_RUNTIME = "ONNX Runtime"


class Network(Struct, frozen=True):
    name: str
    source: Origin
    count: int | None
    inference_ns: int | None = None
    enqueue_ns: int | None = None
    gpu_ns: int | None = None
    inference_median_ns: int | None = None
    enqueue_median_ns: int | None = None
    gpu_median_ns: int | None = None
    per_second: float | None = None
    batch: int | None = None
    layer_time: str | None = None  # what its layers' times are: gpu, or host
    to_device_ns: int | None = None  # its copies, by trtexec
    to_host_ns: int | None = None

    @property
    def copies_ns(self) -> int | None:
        """trtexec's latency is that of the input's copy, the GPU and the output's copy."""
        is_known = self.source == Origin.TRTEXEC and self.inference_ns and self.gpu_ns
        return max((self.inference_ns or 0) - (self.gpu_ns or 0), 0) if is_known else None

    @property
    def gpu_share(self) -> float | None:
        return self.gpu_ns * self.per_second / SECOND if self.gpu_ns and self.per_second else None


class Layer(Struct, frozen=True):
    name: str
    network: str
    count: int | None
    total_ns: int | None
    share: float | None
    kernels: list[str]
    type: str | None
    precision: str | None
    device: str | None
