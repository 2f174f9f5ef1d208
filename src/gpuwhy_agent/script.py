"""Rewrite the main script, which Python compiles itself, and run it with no frame of ours below it.

Before it runs a script, Python asks sys.path_hooks whether that is a folder or a zip. If one says yes, Python puts
the script on sys.path and calls runpy._run_module_as_main instead. We say yes, and replace that function.
"""

import runpy
import sys
from collections import defaultdict
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, List

from gpuwhy_agent import originals, usercode


def _take_over(filename: str, code: CodeType) -> None:
    main, run_module = vars(sys.modules["__main__"]), vars(runpy)["_run_module_as_main"]

    def prepare() -> None:
        """Leave all as Python does for a script."""
        vars(runpy)["_run_module_as_main"] = run_module
        sys.path_importer_cache[filename] = None
        sys.path[:1] = [] if getattr(sys.flags, "safe_path", False) else [usercode.folder_of(filename)]
        main.update(__file__=filename, __cached__=None, __loader__=SourceFileLoader("__main__", filename))

    # Only calls made from C leave no frame. str.format ignores the arguments that Python adds, and looks in each
    # defaultdict for a key that it lacks, which calls its function.
    steps: List[Any] = [defaultdict(each) for each in (prepare, partial(exec, code, main))]
    vars(runpy)["_run_module_as_main"] = partial("{0[first]}{1[second]}".format, *steps)


def install(roots: List[str]) -> None:
    def path_hook(path: str) -> Any:
        if sys._getframe().f_back is None:  # Python itself asks, and not an import
            roots.append(usercode.folder_of(path))
            code = originals.compiled_file(path, roots)
            if code:
                _take_over(path, code)
                return True
        raise ImportError

    def compile_script(source: Any, filename: str, *more: Any, **options: Any) -> Any:
        roots.append(usercode.folder_of(filename))
        return originals.compiled_file(filename, roots) or compile(source, filename, *more, **options)

    sys.path_hooks.append(path_hook)
    # This is how a process that multiprocessing spawns runs the main script again.
    vars(runpy)["compile"] = compile_script
