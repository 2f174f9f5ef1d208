"""Sound files from profilers that we do not read. They are named before any reader can take them for its own."""

import re

from gpuwhy.model.errors import OtherFormatError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.plumbing.protocol import CaptureFile

_ROCM = "Record with torch.profiler, whose traces of ROCm are read."
_KNOWN = (
    (
        rb"\n[\0-\xff]{1,12}\x12.(/host:|/device:|Task Environment)",
        "an XPlane profile, of JAX or TensorFlow. Open it in xprof, or record with nsys.",
    ),
    (
        rb'\s*\{\s*"rocprofiler-sdk-tool"|"?Kind"?,"?Agent_Id|"?Domain"?,"?Function"?,"?Process_Id',
        f"output of rocprofv3. {_ROCM}",
    ),
    (
        rb'"?Name"?,"?Calls"?,"?TotalDurationNs|"?Index"?,"?KernelName"?,"?gpu-id',
        f"output of rocprof or rocprofv3. {_ROCM}",
    ),
    (rb"SQLite format 3\0.{0,200000}?rocpd_", f"a database of rocprofv3. {_ROCM}"),
    (
        rb'\s*\[(?!.{0,20000}?"cat").{0,20000}?"NEGOTIATE_[A-Z]+"',
        "a Horovod timeline. Open it in Perfetto, or record with nsys or torch.profiler.",
    ),
    (
        rb"\s*\[\s*\[\s*\d+\s*(,\s*-?\d+\s*){3}\]\s*[,\]]|\s*\[\s*\[[\d,\s]++(\]\s*,\s*\[\s*\[|\Z)",
        "PyTorch's memory timeline. Save the trace with export_chrome_trace, and profile_memory=True.",
    ),
    (rb"\x80[\2-\5].{0,60}segments", "a memory snapshot of PyTorch's. Open it at pytorch.org/memory_viz."),
    (rb"PAR1", "one Parquet table. If nsys exported it, name the folder that holds it."),
)


def _known(head: bytes) -> str | None:
    return next((text for pattern, text in _KNOWN if re.match(pattern, head, re.DOTALL)), None)


def recognises(file: CaptureFile) -> bool:
    return _known(file.head) is not None


def read(file: CaptureFile) -> Trace:
    what, _, instead = (_known(file.head) or "").partition(". ")
    raise OtherFormatError(f"{file.name} is {what}, which gpuwhy does not read. {instead}")
