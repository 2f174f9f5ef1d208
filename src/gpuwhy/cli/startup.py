"""Get a command ready to run. Importing the analysis is most of a short command, so nothing else slows it."""

import gc
import importlib
import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from gpuwhy.model.errors import GpuwhyError

INTERRUPTED = 130
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_ANALYSING = ("report", "whatif", "compare", "check", "view", "save", "export", "demo")


@contextmanager
def _importing_analysis() -> Iterator[None]:
    """What importing makes lives to the end, so the collector would only search it in vain, and again at exit."""
    is_unset = _BLAS_THREADS not in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")  # its idle threads spin, and nothing here uses them
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if is_unset:  # or an editor that is opened from here would pass it on to the user's programs
            del os.environ[_BLAS_THREADS]


@contextmanager
def _ending_at_ctrl_c() -> Iterator[None]:
    """A Ctrl-C inside a library's import comes out as some other error, so meanwhile it just ends the process."""
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _import_all_for_a_first_report() -> None:
    importlib.import_module("gpuwhy.api")
    importlib.import_module("gpuwhy.readers.load")
    importlib.import_module("gpuwhy.readers.nsys.export")
    importlib.import_module("gpuwhy.findings.catalogue").all_rules()


def _convert_while_importing(path: Path) -> None:
    """nsys converts on one core. If that fails, the capture's reader tries again, and says why."""
    from gpuwhy.cli.progress import progress
    from gpuwhy.model.parallel import side_by_side
    from gpuwhy.readers.nsys import tool

    with suppress(GpuwhyError, OSError):
        if tool.awaits_conversion(path):
            with progress() as on_progress:
                side_by_side(
                    lambda: tool.convert(path, path.name, on_progress), _import_all_for_a_first_report
                )


def command_module(options: Namespace) -> ModuleType:
    if options.command in _ANALYSING and "gpuwhy.api" not in sys.modules:
        with _importing_analysis():
            if captures := getattr(options, "captures", None):
                _convert_while_importing(Path(captures[0]))
            with _ending_at_ctrl_c():
                importlib.import_module("gpuwhy.api")
    with _ending_at_ctrl_c():
        return importlib.import_module(f"gpuwhy.cli.{options.command}")
