"""Read every form that a text holds, among any other output."""

import importlib
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from gpuwhy.model.canonical import merged
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Content, Notice, Source, Trace
from gpuwhy.model.units import listed
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.readers.text import benchmarks, cleaning
from gpuwhy.readers.text.lines import MAX_BYTES, MAX_LINE, Lines, UnusableTextError

PIECE_BYTES = 8 << 20
# The module of each form, which is imported only for a text that has one of its words. Its `read` returns the form's
# name and what it read, if the text has that form. Those whose lines are unmistakable come first, and those that take
# whatever follows a header come last.
_READERS = {
    "gstreamer": ("latency,",),
    "deepstream": ("in_system_timestamp", "frame latency"),
    "deepstream_rates": ("perf:", "perf(", "perf :", "fps of stream"),
    "jetson_inference": ("network", "-process"),
    "ultralytics": ("preprocess", "pre-process", "inference/nms"),
    "perf_analyzer": ("infer/sec", "avg request latency"),
    "serving_benchmark": ("ttft", "serving benchmark", "(req/s)"),
    "tegrastats": ("ram",),
    "smi_box": ("mib", "volatile"),
    "torch_table": ("cpu total", "%"),
    "trtexec": ("trtexec", "=== p", "compute", "avg. time", "dla", "layer", "qps", "enqueue", "gpu latency"),
    "monitors": (
        "pwr",
        "pid",
        "utilization.gpu",
        "power.draw",
        "temperature.gpu",
        "memory.used",
        "cpu1",
        "uptime",
    ),
    "ncu": ("section: ", "metric unit"),
    "profiler_tables": ("",),
}
# What a text without figures may show, and what to say then.
_CAUSES = (
    (
        r"Generating '.*\.qdstrm'|Collecting data\.\.\.",
        "is output of nsys that ends before its tables. Let nsys finish, then run `nsys stats` "
        "on the report that it wrote, or open that report.",
    ),
    (
        r"ERR_NVGPUCTRPERM|[Ii]nsufficient privileges",
        "says that the profiler lacked permission. Record again with sudo.",
    ),
    (
        r"nvprof is not supported on devices",
        "says that nvprof does not support this GPU. Record with `gpuwhy run`, or nsys.",
    ),
    (
        r"No (kernels|API activities) were profiled|does not contain CUDA",
        "says that no CUDA work was profiled. `gpuwhy doctor` may say why.",
    ),
    (
        r"NVPROF is profiling",
        "is output of nvprof that ends before its tables. Let the program end, and paste all of it.",
    ),
)
WHAT_IS_READ = (
    "gpuwhy reads Nsight Systems, nvprof, PyTorch, Nsight Compute, trtexec, ONNX Runtime, logs of a GPU or a Jetson, "
    "and the timings of Ultralytics, jetson-inference, perf_analyzer, vLLM, DeepStream and GStreamer."
)
UNKNOWN = f"is not a capture in a known format. {WHAT_IS_READ}"


class UnknownTextError(UnusableTextError):
    """Nothing in it is from a profiler."""


def _one_of_each(forms: dict[str, Trace]) -> list[Notice]:
    """A report has one board's log and one pipeline's. The longest stays."""
    logs = sorted((name for name in forms if forms[name].board), key=lambda name: -len(forms[name].counters))
    flows = [name for name in forms if forms[name].flow]
    notices = []
    for kept, *others in filter(None, (logs, flows)):
        for name in others:
            del forms[name]
            text = (
                f"The text also holds {name}, which is left out beside {kept}. To see it, save it by itself."
            )
            notices.append(Notice("form-unused", text))
    return notices


def _read(text: str) -> tuple[Trace, str]:
    lines, forms, errors = Lines(cleaning.without_prefixes(text)), dict[str, Trace](), []
    for module in (name for name, words in _READERS.items() if lines.has(*words)):
        try:
            if found := importlib.import_module(f"{__package__}.{module}").read(lines):
                forms[found[0]] = found[1]
        except UnusableTextError as error:
            errors.append(error)
    if not forms:
        causes = [UnusableTextError(said) for pattern, said in _CAUSES if re.search(pattern, text)]
        raise next(iter(errors + causes), UnknownTextError(UNKNOWN))
    notices = [Notice("form-unused", f"A part of the text {error}") for error in errors] + _one_of_each(forms)
    named = [replace(trace, sources=[Source(name, name)]) for name, trace in forms.items()]
    trace = merged(named[::-1])
    notices = [*trace.notices, *benchmarks.check_sums(trace.benchmarks), *notices, *lines.notices()]
    return replace(trace, notices=notices), listed(list(forms)[::-1])


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Whole lines, some megabytes at a time."""
    size = 0
    while piece := file.read(PIECE_BYTES) + file.readline(MAX_LINE):
        if (size := size + len(piece)) > MAX_BYTES:
            raise UnusableTextError(
                f"is text of over {MAX_BYTES >> 30} GiB. Open the profiler's own capture, or a part."
            )
        yield piece


def _read_pieces(rest: Iterator[bytes]) -> tuple[Trace, str]:
    first = next(rest, b"")
    is_long_log = len(first) >= PIECE_BYTES and 2 * first.count(b" CPU [") > first.count(b"\n") > 0
    texts = (cleaning.cleaned(each.decode("ascii", "replace")) for each in chain([first], rest))
    if is_long_log:
        from gpuwhy.readers.text import tegrastats

        if board := tegrastats.read_log(texts):
            return board, tegrastats.FORMAT
    return _read(cleaning.decoded(b"".join([first, *rest])))


def _ends_within_a_line(tail: bytes) -> bool:
    """Tools end each line that they print. Only a paste's closing fence may go without."""
    tail = tail.replace(b"\0", b"").rstrip(b"`~ \t")
    return bool(tail) and not tail.endswith((b"\n", b"\r"))


def recognises(file: CaptureFile) -> bool:
    return cleaning.is_text(file.head)


def read(file: CaptureFile) -> Trace:
    tail = bytearray()

    def noting_tail(stream: IO[bytes]) -> Iterator[bytes]:
        for piece in pieces(stream):
            tail[:] = piece[-MAX_LINE:]
            yield piece

    with file.stream() as stream:
        trace, format_name = _read_pieces(noting_tail(stream))
    # A summary's figures are of the whole run wherever it ends. A log of events has lost all that followed.
    if trace.holds(Content.TIMELINE | Content.BOARD | Content.FLOW) and _ends_within_a_line(bytes(tail)):
        text = (
            f"{file.name} ends within a line, so it seems cut short. If it is whole, end or delete that line."
        )
        trace = replace(trace, notices=[*trace.notices, Notice("cut-short", text)])
    return file.labelled(trace, format_name)
