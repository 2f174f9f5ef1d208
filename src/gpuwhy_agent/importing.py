"""Rewrite the user's modules as they are imported, and adapt libraries once they have been."""

import contextlib
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional

from gpuwhy_agent import originals

Adapters = Dict[str, Callable[[Any], None]]


class _Finder:
    """Lets the other finders find a module, and changes only its loader. No .pyc is used for the user's."""

    def __init__(self, roots: List[str], adapters: Adapters) -> None:
        self._roots, self._adapters = roots, adapters

    def _adapter(self, name: str) -> Optional[Callable[[Any], None]]:
        return self._adapters.get(name) or self._adapters.get(".".join(name.split(".")[-2:]))

    def adapt(self, name: str, module: Any) -> None:
        adapter = self._adapter(name)
        if adapter:
            with contextlib.suppress(AttributeError, KeyError):  # a version that lacks what we look for
                adapter(module)

    def _adapt_once_run(self, name: str, loader: Any) -> None:
        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            self.adapt(name, module)

        loader.exec_module = exec_module

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not (self._roots or self._adapter(name)):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if type(loader) is not SourceFileLoader or "exec_module" in vars(loader):
            return spec
        code = originals.compiled_file(loader.path, self._roots) if self._roots else None
        if code:
            vars(loader)["get_code"] = {name: code}.get
        elif self._adapter(name):
            self._adapt_once_run(name, loader)
        return spec


def install(roots: List[str], adapters: Adapters) -> None:
    """With no roots, no module is rewritten."""
    finder = _Finder(roots, adapters)
    for name, module in list(sys.modules.items()):
        finder.adapt(name, module)
    sys.meta_path.insert(0, finder)


def uninstall() -> None:
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
