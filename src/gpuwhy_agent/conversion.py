"""Whether an nsys can turn the .qdstrm that it records into a report."""

import functools
import os
import re
import sys
import tempfile
from typing import NamedTuple, Optional

from gpuwhy_agent import tools

_TRIAL_FLAGS = {"--trace": "nvtx", "--sample": "none", "--cpuctxsw": "none"}  # these keep its stream small
_INSTALL = "Install the whole of Nsight Systems, or set GPUWHY_NSYS to the nsys of such a copy."


class Fault(NamedTuple):
    cause: str
    mend: str


def _leaves_only_a_stream(nsys: str) -> bool:
    options = tools.options_of([nsys, "profile", "--help"])
    flags = [f"{flag}={value}" for flag, value in _TRIAL_FLAGS.items() if flag in options]
    with tempfile.TemporaryDirectory() as folder:
        output = "--output=" + os.path.join(folder, "trial").replace("%", "%%")
        tools.output_of([nsys, "profile", *flags, output, sys.executable, "-S", "-c", "pass"])
        return os.listdir(folder) == ["trial.qdstrm"]


@functools.lru_cache(maxsize=None)
def fault_of(nsys: str) -> Optional[Fault]:
    """nsys converts if its importer answers --version, which takes a twentieth of the time of a trial recording.

    An importer that we do not find proves nothing, since `nsys` can be a script that starts one from elsewhere.
    """
    answers = {each: tools.output_of([each, "--version"]) for each in tools.importers(nsys)}
    if any(each.startswith("NVIDIA") for each in answers.values()) or not _leaves_only_a_stream(nsys):
        return None
    if not answers:
        return Fault("it has no QdstrmImporter", _INSTALL)
    library = re.search(r"loading shared libraries: ([^:\s]+)", "".join(answers.values()))
    if not library:
        return Fault("its importer does not start", f"Run `{next(iter(answers))} --version` to see why.")
    package = " (on Debian and Ubuntu, libdw1)" if library.group(1) == "libdw.so.1" else ""
    return Fault(f"its importer lacks {library.group(1)}", f"Install that library{package}.")
