"""From a line of generated code to the lines that it came from."""

import re

from gpuwhy.model.report import Location
from gpuwhy.source.symbols import Symbols

_LINE_DIRECTIVE = re.compile(r'\s*#\s*(?:line\s+(\d{1,9})(?:\s+"(.*?)")?|(\d{1,9})\s+"(.*?)")')
_MATLAB_COMMENT = re.compile(r"\s*(?://|/\*)\s*'([\w.]+):(\d{1,9})'")
_PYTHON_COMMENT = re.compile(r'\s*(?:#|//)\s*File:? "?([^"\n]+?)"?(?::|, line )(\d{1,9}),?(?: in ([\w<>]+))?')
_SOURCE_NODES = re.compile(r"\s*(?:#|//) (?:Topologically Sorted )?Source Nodes: \[([^\]]*)\]")


def marker_lines(text: str) -> set[int]:
    """The comments and directives that say where code came from."""
    markers = (_LINE_DIRECTIVE, _MATLAB_COMMENT, _PYTHON_COMMENT, _SOURCE_NODES)
    lines = enumerate(text.split("\n"), 1)
    return {number for number, line in lines if any(each.match(line) for each in markers)}


def source_nodes(text: str) -> dict[int, list[str]]:
    """TorchInductor names the graph nodes of a kernel or a call in a comment above it. These hold until the next."""
    found: dict[int, list[str]] = {}
    current: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _SOURCE_NODES.match(line):
            current = re.findall(r"\w+", comment[1])
        elif line.startswith(("def call", "def benchmark", "async_compile.wait", "class ")):
            current = []
        if current:
            found[number] = current
    return found


def node_origins(text: str) -> dict[str, Location]:
    """In a graph that PyTorch printed, a comment gives the user's line for the nodes assigned below it."""
    found: dict[str, Location] = {}
    origin = None
    for line in text.split("\n"):
        if comment := _PYTHON_COMMENT.match(line):
            origin = Location(comment[1], int(comment[2]), comment[3], by_name=True)
        elif origin and (assigned := re.match(r"\s+(\w+)(?::[^=]+)? = ", line)):
            found.setdefault(assigned[1], origin)
        elif line.lstrip().startswith(("def ", "class ")):
            origin = None
    return found


def origins(path: str, text: str, symbols: Symbols) -> dict[int, list[Location]]:
    """By line. A function's first line has those of its whole body."""
    found: dict[int, list[Location]] = {}
    ends = {each.last_line for each in symbols.definitions}
    named: list[Location] = []  # by the latest run of comments, which holds for the code below it
    in_comments, directive = False, None
    for number, line in enumerate(text.split("\n"), 1):
        if not path.endswith(".py") and (given := _LINE_DIRECTIVE.match(line)):
            file = given[2] or given[4] or (directive[0] if directive else path)
            directive = (file.replace("\\\\", "\\"), int(given[1] or given[3]) - number - 1)
            continue
        matlab, python = _MATLAB_COMMENT.match(line), _PYTHON_COMMENT.match(line)
        if matlab:
            named = [
                *named * in_comments,
                Location(f"{matlab[1].rsplit('.', 1)[-1]}.m", int(matlab[2]), None),
            ]
        elif python:
            named = [*named * in_comments, Location(python[1], int(python[2]), python[3])]
        in_comments = bool(matlab or python) or (in_comments and line.lstrip().startswith(("//", "/*", "#")))
        here = named + ([Location(directive[0], number + directive[1], None)] if directive else [])
        if here and line.strip():
            found[number] = here
        named = [] if number in ends else named
    for each in symbols.definitions if found else ():
        body = (origin for line in range(each.line, each.last_line + 1) for origin in found.get(line, ()))
        if each.is_kernel and (inside := list(dict.fromkeys(body))):
            found[each.line] = inside
    return found
