"""Every reader, in the order in which they are tried."""

from gpuwhy.readers import foreign, others
from gpuwhy.readers.chrome import onnx_runtime, pytorch
from gpuwhy.readers.ncu import report as ncu_report
from gpuwhy.readers.nsys import columnar as nsys_columnar
from gpuwhy.readers.nsys import export as nsys_export
from gpuwhy.readers.nsys import report as nsys_report
from gpuwhy.readers.nvprof import profile as nvprof_profile
from gpuwhy.readers.own import recording, saved
from gpuwhy.readers.plumbing.protocol import Reader
from gpuwhy.readers.text import paste, trtexec_json

READERS: tuple[Reader, ...] = (
    saved,
    recording,
    nsys_export,
    nvprof_profile,
    nsys_report,
    nsys_columnar,
    ncu_report,
    others,
    onnx_runtime,
    pytorch,
    trtexec_json,
    foreign,
    paste,  # last, since a profiler's tables can stand among any other text
)
