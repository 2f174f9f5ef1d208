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
from gpuwhy.model.trace import Notice, Source, Trace
from gpuwhy.readers import load
from gpuwhy.readers.own import recording
from gpuwhy.store import trace_file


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


def store(packed: Path, output: Path, skip: int, progress: Callable[[str], None]) -> Capture | CaptureError:
    """A run that cannot be read here is stored as it came, and the reason is returned."""
    try:
        trace = load.read(packed, progress, str(output))
    except CaptureError as error:
        with atomic_output(output) as partial:
            shutil.copyfile(packed, partial)
        return CaptureError(
            f"{error} The recording is kept as {output}, and `gpuwhy report` will try it again."
        )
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
    return capture
