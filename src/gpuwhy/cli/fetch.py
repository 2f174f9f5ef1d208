"""gpuwhy fetch, which is also how gpuwhy run ends"""

import itertools
import os
from argparse import Namespace
from pathlib import Path

from gpuwhy.cli import console, remote
from gpuwhy.cli.progress import progress
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.record.target import Request

NO_CUDA = (
    "WARNING: NO CUDA EVENTS WERE RECORDED, so nothing is known about the GPU. If the program uses one, "
    "`gpuwhy doctor{}` says what is missing."
)


def _check_outputs(options: Namespace) -> None:
    """Before a long run, not after it."""
    folder = (options.output or Path("run.gpuwhy")).absolute().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)) or (options.output and options.output.is_dir()):
        raise GpuwhyError(
            f"Cannot write {options.output or folder}. Give -o a file in a folder that can be written."
        )
    if options.output and options.output.exists() and str(options.output) in getattr(options, "program", ()):
        raise GpuwhyError(
            f"{options.output} is also an input, and inputs are never overwritten. Choose another name."
        )
    try:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GpuwhyError(f"Cannot make {options.keep}: {error.strerror}. Choose another folder.") from error


def _free_name(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def receive(request: Request, options: Namespace) -> int:
    _check_outputs(options)
    with remote.target_of(options).receive(request) as (packed, manifest), progress() as tell:
        from gpuwhy.api import recording

        output = options.output or _free_name(Path("run.gpuwhy"))
        if options.keep:
            recording.unpack_captures(packed, options.keep)
        asked = output
        output, capture = recording.store(
            packed, output, _free_name(output), 0 if manifest.get("range") else manifest.get("skip", 0), tell
        )
    if output != asked:
        remote.say(f"This run failed or recorded nothing, so {asked} is left as it was.")
    code = manifest.get("exit_code", 0) if request["verb"] == "run" else 0
    if isinstance(capture, GpuwhyError):
        raise capture
    with progress() as tell:
        capture._loaded.tell = tell
        report = capture.report()
    console.show(report, Namespace(json=options.json, markdown=False, output=None), ())
    if any(notice.id == "no-cuda" for notice in report._data.notices):
        remote.say(NO_CUDA.format(remote.place_of(options).flags))
    ending = f" The program ended with code {code}." if code else ""
    remote.say(f"Saved {output}. `gpuwhy view {output}` shows it.{ending}")
    return code


def run(options: Namespace) -> int:
    return receive({"verb": "fetch", "id": options.id}, options)
