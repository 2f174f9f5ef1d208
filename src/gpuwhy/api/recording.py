"""Turn what the agent packed into a saved file."""

import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.run import Run
from gpuwhy.api import opening
from gpuwhy.api.capture import Capture
from gpuwhy.api.loading import Choices, InputFile, Loaded
from gpuwhy.files import OWNER_ONLY, atomic_output
from gpuwhy.frameworks.interpret import interpreted
from gpuwhy.model import shares
from gpuwhy.model.cut import cut
from gpuwhy.model.errors import CaptureError, GpuwhyError
from gpuwhy.model.exits import has_crashed
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Content, Notice, Source, Trace
from gpuwhy.readers import load
from gpuwhy.readers.own import recording
from gpuwhy.render.sentences.contents import RAW
from gpuwhy.source.index import function_name
from gpuwhy.store import private
from gpuwhy_agent import AgentError, runs


class Stored(NamedTuple):
    path: Path
    capture: Capture
    contents: str  # a line on what the file holds


def _without_warmup(trace: Trace, count: int) -> Trace:
    loop = Run(Activity(interpreted(trace))).loop
    if loop is not None and len(loop) > count:
        return cut(trace, int(loop.host_start[count]), 2**61)
    text = f"Only {len(loop or ()):,} iterations were found, so none were skipped."
    return replace(trace, notices=[*trace.notices, Notice("nothing-skipped", text)])


def unpack_captures(packed: Path, folder: Path) -> None:
    with zipfile.ZipFile(packed) as archive:
        for name in recording.capture_names(archive):
            with (
                atomic_output(folder / name, mode=OWNER_ONLY) as partial,
                archive.open(name) as source,
                partial.open("wb") as copy,
            ):
                shutil.copyfileobj(source, copy)


def _is_useless(trace: Trace, was_signalled: bool) -> bool:
    """It holds nothing of the GPU, and either nothing of the program's code, or only its way to a failure."""
    has_failed = trace.recording is not None and has_crashed(trace.recording.exit_code) and not was_signalled
    return not trace.holds(Content.GPU_WORK | Content.COUNTERS) and (
        has_failed or not trace.holds(Content.TIMELINE | Content.REQUESTS | Content.FLOW | Content.SAMPLES)
    )


def _kept_raw(packed: Path, error: CaptureError) -> CaptureError:
    """Nothing can be taken out of what cannot be read, so it stays where only its owner can read it."""
    try:
        path = Path(runs.home(), f"{runs.new_id()}.raw")
    except AgentError as failure:
        raise GpuwhyError(f"{error} {failure}") from failure
    with atomic_output(path, mode=OWNER_ONLY) as partial:
        shutil.copyfile(packed, partial)
    return CaptureError(
        f"{error} It is kept as {path}, and `gpuwhy save {path} -o run.gpuwhy` tries again. "
        f"Do not share the .raw file: it holds whole source files, and {RAW}."
    )


def _capture(trace: Trace, output: Path, progress: Callable[[str], None]) -> Capture:
    trace = replace(private.public(trace), sources=[Source(str(output), trace.sources[0].format)])
    loaded = Loaded([InputFile(output, str(output), progress, trace=trace)], Choices(), progress)
    loaded.paths = []  # it is named for its output, which it was not read from
    return Capture(loaded, ())


def longest_kernels(timeline: str) -> list[str]:
    """The names of the functions whose counters are worth having."""
    kernels = opening.open(timeline).report().to_dict()["kernels"]
    least_ns = shares.SMALL * sum(each["total_ns"] for each in kernels)
    names = [
        function_name(each["name"]) for each in kernels[: shares.SEVERAL] if each["total_ns"] >= least_ns
    ]
    if not any(names):
        raise GpuwhyError(
            f"{timeline} has no kernel with 5% of the kernel time. Leave out --timeline to measure all."
        )
    return list(dict.fromkeys(filter(None, names)))


def store(
    packed: Path,
    output: Path,
    spare: Path,
    manifest: dict[str, Any],
    whole_sources: bool,
    progress: Callable[[str], None],
) -> Stored | CaptureError:
    """A useless run goes to `spare`, and so replaces no file."""
    try:
        trace = load.read(packed, progress, "the recording")
    except CaptureError as error:
        return _kept_raw(packed, error)
    output = spare if _is_useless(trace, manifest.get("was_signalled", False)) else output
    skip = 0 if manifest.get("range") else manifest.get("skip", 0)
    capture = _capture(_without_warmup(trace, skip) if skip else trace, output, progress)
    return Stored(output, capture, capture.save(output, whole_sources=whole_sources))


def save(packed: str, output: str, whole_sources: bool) -> None:
    """For a recording that a program made of itself."""
    trace = load.read(Path(packed), name="the recording")
    _capture(trace, Path(output), lambda _: None).save(output, whole_sources=whole_sources)
