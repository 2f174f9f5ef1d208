"""Turn what the agent packed into a saved file."""

import shutil
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.run import Run
from gpuwhy.api import viewing
from gpuwhy.api.capture import Capture
from gpuwhy.api.loading import Choices, InputFile, Loaded
from gpuwhy.files import atomic_output
from gpuwhy.frameworks.interpret import interpreted
from gpuwhy.model.cut import cut
from gpuwhy.model.errors import CaptureError
from gpuwhy.model.trace import Content, Notice, Source, Trace
from gpuwhy.readers import load
from gpuwhy.readers.own import recording
from gpuwhy.store import trace_file

INTERRUPTED = 130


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
                atomic_output(folder / name) as partial,
                archive.open(name) as source,
                partial.open("wb") as copy,
            ):
                shutil.copyfileobj(source, copy)


def _is_useless(trace: Trace) -> bool:
    """It holds nothing of the GPU, and either nothing of the program's code, or only its way to a failure."""
    has_failed = trace.recording is not None and trace.recording.exit_code not in (None, 0, INTERRUPTED)
    return not trace.holds(Content.GPU_WORK | Content.COUNTERS) and (
        has_failed or not trace.holds(Content.TIMELINE)
    )


def store(
    packed: Path, output: Path, spare: Path, skip: int, progress: Callable[[str], None]
) -> tuple[Path, Capture | CaptureError]:
    """A useless run goes to `spare`, and so replaces no file. One that cannot be read is stored as it came."""
    try:
        trace = load.read(packed, progress, str(output))
    except CaptureError as error:
        with atomic_output(spare) as partial:
            shutil.copyfile(packed, partial)
        return spare, CaptureError(
            f"{error} The recording is kept as {spare}, and `gpuwhy report` will try it again."
        )
    output = spare if _is_useless(trace) else output
    trace = replace(
        _without_warmup(trace, skip) if skip else trace,
        sources=[Source(str(output), trace.sources[0].format)],
    )
    capture = Capture(
        Loaded([InputFile(output, str(output), progress, trace=trace)], Choices(), progress), ()
    )
    progress("Saving")
    with atomic_output(output) as partial:
        trace_file.write(replace(trace, files=viewing.used_files(capture._diagnoser)), partial)
    return output, capture
