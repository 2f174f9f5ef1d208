"""Answer where a range, a call stack or a kernel is in the user's code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from gpuwhy.model.counters import Cause
from gpuwhy.model.records import replace
from gpuwhy.model.report import Location
from gpuwhy.model.trace import SourceFile
from gpuwhy.source import origins
from gpuwhy.source.frames import user_location
from gpuwhy.source.languages import language_of
from gpuwhy.source.symbols import Definition, Symbols, symbols_of
from gpuwhy.source.tree import SourceTree

MAX_MATCHES = 20


def function_name(symbol: str) -> str:
    """The identifier in a demangled signature."""
    bare = re.sub(r"\(anonymous namespace\)|<unnamed>", "", symbol[:2000])
    words = re.findall(r"\w+", re.split(r"[<(\[]", bare, maxsplit=1)[0])
    return words[-1] if words else ""


def _before_gaps(function: Definition, file: SourceFile) -> Definition:
    """What follows a gap can be indented as if it were still in the function."""
    ends = [first - 1 for first, _ in file.left_out if first > function.line]
    return replace(function, last_line=min([function.last_line, *ends]))


class SourceIndex:
    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self._symbols: dict[str, Symbols] = {}

    def symbols(self, path: str) -> Symbols:
        if path not in self._symbols:
            file = self.tree.file(path)
            found = symbols_of(path, file.text)
            found.definitions = [_before_gaps(each, file) for each in found.definitions]
            self._symbols[path] = found
        return self._symbols[path]

    @cached_property
    def _with_kernels(self) -> list[str]:
        signs = re.compile(r"__global__|<<<|Launch\w*Kernel|\.jit|rawkernel|async_compile")
        return [path for path in self.tree.paths if signs.search(self.tree.text(path))]

    def _definitions(self, paths: Sequence[str]) -> dict[str, list[tuple[str, Definition]]]:
        found = defaultdict(list)
        for path in paths:
            for each in self.symbols(path).definitions:
                found[each.name].append((path, each))
        return dict(found)

    @cached_property
    def _near_kernels(self) -> dict[str, list[tuple[str, Definition]]]:
        return self._definitions(self._with_kernels)

    @cached_property
    def _everywhere(self) -> dict[str, list[tuple[str, Definition]]]:
        return self._definitions(self.tree.paths)

    @cached_property
    def _launches(self) -> dict[str, list[tuple[str, int]]]:
        found = defaultdict(list)
        for path in self._with_kernels:
            for name, line in self.symbols(path).launches:
                found[name].append((path, line))
        return dict(found)

    def _by_name(self, path: str, line: int, function: str | None) -> Location:
        return Location(path, line, function, by_name=True, changed=self.tree.differs_from_saved(path))

    def _is_stale(self, path: str, at: Location) -> bool:
        if self.tree.differs_from_saved(path) or at.line > self.tree.text(path).count("\n") + 1:
            return True
        name = (at.function or "").rsplit(".", 1)[-1]
        if not path.endswith(".py") or not name.isidentifier() or self.tree.file(path).lacks(at.line):
            return False
        return name not in [each.name for each in self.symbols(path).around(at.line)]

    def recorded(self, text: str) -> list[Location]:
        """The place that a range's name or Python stack gives."""
        at = user_location(text)
        if at is None:
            return []
        return [replace(at, changed=any(self._is_stale(path, at) for path in self.tree.find(at.file)[:1]))]

    def on_stack(self, stack: str) -> list[Location]:
        """The innermost function of a native or Python call stack that the sources define."""
        for name in map(function_name, stack.split(";")):
            hosts = [(path, each) for path, each in self._everywhere.get(name, []) if not each.is_kernel]
            if hosts:
                return [self._by_name(path, each.line, name) for path, each in hosts[:MAX_MATCHES]]
        return []

    def kernel_definitions(self, kernel: str) -> list[Location]:
        name = function_name(kernel)
        found = [(path, each) for path, each in self._near_kernels.get(name, []) if each.is_kernel]
        return [self._by_name(path, each.line, name) for path, each in found[:MAX_MATCHES]]

    def kernel_patterns(self, kernel: str) -> list[tuple[Cause, Location]]:
        """The faults that its source suggests, if there is one definition of that name."""
        from gpuwhy.source.patterns import patterns

        found = self.kernel_definitions(kernel)
        if len(found) != 1 or language_of(found[0].file) != "cuda":
            return []
        at = found[0]
        return [(cause, replace(at, line=line)) for cause, line in patterns(self.tree.text(at.file), at.line)]

    def launches(self, kernel: str, inside: Sequence[Location]) -> list[Location]:
        """The lines that launch a kernel; of several, those in the function that is known to be running."""
        sites = [
            (path, line, self.symbols(path).around(line))
            for path, line in self._launches.get(function_name(kernel), [])
        ]

        def is_running(path: str, around: list[Definition]) -> bool:
            here = [at.line for at in inside if path in self.tree.find(at.file)]
            return any(each.first_line - 1 <= line <= each.last_line for each in around for line in here)

        sites = [site for site in sites if is_running(site[0], site[2])] or sites
        return [
            self._by_name(path, line, around[-1].name if around else None)
            for path, line, around in sites[:MAX_MATCHES]
        ]

    def graphs_of(self, path: str) -> list[str]:
        """The graphs that PyTorch printed for some generated code. They lie beside it, or one folder up."""
        if "Source Nodes: " not in self.tree.text(path):
            return []
        folder = "/".join(path.split("/")[:-2])
        found = [
            each for each in self.tree.paths if each.startswith(folder) and "graph" in each.rsplit("/", 1)[-1]
        ]
        return sorted(found, key=lambda each: each.split("/")[:-1] == path.split("/")[:-1])

    def origins(self, path: str) -> dict[int, list[Location]]:
        text = self.tree.text(path)
        found = origins.origins(path, text, self.symbols(path))
        if nodes := origins.source_nodes(text):
            known = {
                name: at
                for graph in self.graphs_of(path)
                for name, at in origins.node_origins(self.tree.text(graph)).items()
            }
            for line, names in nodes.items():
                if line not in found and (traced := [known[name] for name in names if name in known]):
                    found[line] = list(dict.fromkeys(traced))
        return found
