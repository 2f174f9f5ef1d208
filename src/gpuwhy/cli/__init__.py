"""The command line. Each command is one thin module, imported only when it runs."""

import gc
import importlib
import os
import platform
import signal
import sys
import threading
from collections.abc import Sequence
from types import ModuleType

from gpuwhy.cli.arguments import parser
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.units import printable

BAD_INPUT = 2
INTERRUPTED = 130
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_MALLOC_OPTIONS = {-1: 1 << 30, -2: 64 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD
_ANALYSING = ("report", "whatif", "compare", "check", "view", "save", "export", "demo")


def _fail(message: str) -> int:
    print(f"gpuwhy: {printable(message)}", file=sys.stderr)
    return BAD_INPUT


def _import_analysis() -> None:
    """What importing makes lives to the end, so the collector would only search it in vain, and again at exit."""
    if "gpuwhy.api" in sys.modules:
        return
    is_unset = _BLAS_THREADS not in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")  # its idle threads spin, and nothing here uses them
    gc.disable()
    importlib.import_module("gpuwhy.api")
    gc.freeze()
    gc.enable()
    if is_unset:  # or an editor that is opened from here would pass it on to the user's programs
        del os.environ[_BLAS_THREADS]


def _keep_freed_memory() -> None:
    """glibc hands each freed array back to the system, and having the next one mapped takes 7% of a large report."""
    if platform.libc_ver()[0] == "glibc":
        import ctypes

        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _imported(command: str) -> ModuleType:
    """A Ctrl-C inside a library's import comes out as some other error, so meanwhile it just ends the process."""
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        if command in _ANALYSING:
            _import_analysis()
        if command in ("report", "whatif"):
            _keep_freed_memory()
        return importlib.import_module(f"gpuwhy.cli.{command}")
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = parser().parse_args(argv)
        return _imported(options.command).run(options)
    except GpuwhyError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail(
            "There is not enough memory for this capture. Record a shorter one, or use a larger machine."
        )
    except KeyboardInterrupt:
        return INTERRUPTED
