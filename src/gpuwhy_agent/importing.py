"""Instrument the user's modules as they are imported, and the main script, which never is."""

import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any, List

from gpuwhy_agent import usercode
from gpuwhy_agent.compilers import AFTER_IMPORT, after_import

_IMPORTED = "__gpuwhy_imported__"


class _Finder:
    """Lets the other finders find a module, and hands its loader our code. No .pyc is read or written for it."""

    def __init__(self, roots: List[str]) -> None:
        self.roots = roots

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = None
        for finder in others:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                break
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return spec
        loader: Any = spec.loader
        if name in AFTER_IMPORT:
            text = f"{loader.get_source(name)}\n{_IMPORTED}(__name__)\n"
            code: Any = compile(text, loader.path, "exec", dont_inherit=True)
        else:
            code = usercode.compiled_file(loader.path, self.roots)
        if code:
            loader.get_code = {name: code}.get
        return spec


def _hide_our_frames(code: CodeType) -> None:
    """An uncaught exception is shown from the script's own frame on."""
    shows = sys.excepthook

    def excepthook(kind: Any, error: Any, traceback: Any) -> None:
        own = traceback
        while own and own.tb_frame.f_code is not code:
            own = own.tb_next
        sys.excepthook = shows
        shows(kind, error.with_traceback(own or traceback), own or traceback)

    sys.excepthook = excepthook


def _catch_script(roots: List[str]) -> None:
    """Python compiles the main script itself. Just before its first line, run ours in its place."""

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if (
            event != "call"
            or frame.f_code.co_name != "<module>"
            or frame.f_globals.get("__name__") != "__main__"
        ):
            return
        sys.setprofile(None)
        filename = frame.f_code.co_filename
        if frame.f_back is not None or not os.path.isfile(filename):
            return  # -m goes through the finder, and -c has no file
        roots.append(os.path.dirname(os.path.realpath(filename)))
        code = None if sys.flags.inspect else usercode.compiled_file(filename, roots)
        if code:
            try:
                sys.call_tracing(exec, (code, frame.f_globals))
            except BaseException:
                _hide_our_frames(code)
                raise
            raise SystemExit

    sys.setprofile(watch)


def install(roots: List[str]) -> None:
    """With no roots, only the hooks for libraries are set."""
    vars(builtins)[_IMPORTED] = after_import
    sys.meta_path.insert(0, _Finder(roots))
    if not roots:
        return

    def compile_script(source: Any, filename: str, *more: Any, **options: Any) -> Any:
        code = usercode.compiled_file(filename, [*roots, os.path.dirname(os.path.realpath(filename))])
        return code or compile(source, filename, *more, **options)

    # This is how a process that multiprocessing spawns runs the main script again.
    vars(runpy)["compile"] = compile_script
    _catch_script(roots)


def uninstall() -> None:
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
