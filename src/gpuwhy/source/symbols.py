"""Find the functions, kernels and kernel launches in one source file, by their spelling."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

_NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)|\"(?:[^\"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.){1,4}'", re.DOTALL
)
_C_FUNCTION = re.compile(
    r"\b(\w++)\s*+\((?:[^(){};]|\([^(){};]{0,400}\)){0,4000}+\)\s*+(?:(?:const|noexcept|override|final)\s*+)*+\{"
)
_C_LAUNCH = re.compile(
    r"\b(\w++)\s*+(?:<[^;(){}]{0,200}?>\s*)?<<<"
    r"|\b(?:cudaLaunch\w*Kernel\w*|hipLaunchKernelGGL)\s*\(\s*(?:\([^()]*\)\s*)?&?(?:\w+::)*(\w+)"
)
_KEYWORDS = frozenset("if for while switch catch return sizeof defined constexpr".split())
_PYTHON_FUNCTION = re.compile(r"^((?:[ \t]*@.*\n){0,9})([ \t]*)(?:async )?def (\w+)", re.MULTILINE)
_LONG_STRING = re.compile(r"(\'\'\'|\"\"\").*?\1", re.DOTALL)
_PYTHON_LAUNCH = re.compile(r"\b(\w++)(?:\[[^\n]{1,200}?\]|\.run)\(")
_COMPILED = re.compile(r"triton\.jit|cuda\.jit|rawkernel")
_INDUCTOR_KERNEL = re.compile(r"^(\w+) = async_compile\.\w+\(", re.MULTILINE)
_KERNEL_IN_STRING = re.compile(r"__global__\s+void\s+(\w+)")


@dataclass(frozen=True)
class Definition:
    name: str
    line: int
    first_line: int  # with its decorators
    last_line: int
    is_kernel: bool


@dataclass
class Symbols:
    definitions: list[Definition] = field(default_factory=list)
    launches: list[tuple[str, int]] = field(default_factory=list)

    def around(self, line: int) -> list[Definition]:
        """Outermost first."""
        return [each for each in self.definitions if each.first_line <= line <= each.last_line]


class _Lines:
    def __init__(self, text: str) -> None:
        self._breaks = [found.start() for found in re.finditer("\n", text)]

    def at(self, offset: int) -> int:
        return bisect_left(self._breaks, offset) + 1


def _blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


def _c_family(text: str) -> Symbols:
    code = _NOT_CODE.sub(_blank, text)
    lines, symbols = _Lines(code), Symbols()
    closing: dict[int, int] = {}
    opened: list[int] = []
    for brace in re.finditer(r"[{}]", code):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closing[opened.pop()] = brace.start()
    for found in _C_FUNCTION.finditer(code):
        if found[1] not in _KEYWORDS:
            head = re.split(r"[;{}]", code[max(found.start() - 400, 0) : found.start()])[-1]
            line, last = lines.at(found.start()), lines.at(closing.get(found.end() - 1, len(code)))
            symbols.definitions.append(Definition(found[1], line, line, last, "__global__" in head))
    symbols.launches = [(found[1] or found[2], lines.at(found.start())) for found in _C_LAUNCH.finditer(code)]
    return symbols


def _python(text: str) -> Symbols:
    lines, rows, symbols = _Lines(text), text.split("\n"), Symbols()
    code = _LONG_STRING.sub(_blank, text).split("\n")
    for found in _PYTHON_FUNCTION.finditer(text):
        last = line = lines.at(found.start(3))
        # A string's lines may begin anywhere, unless the function is itself in one, as generated kernels are.
        own = code if code[line - 1].strip() else rows
        while last < len(own) and not re.match(rf"[ \t]{{0,{len(found[2])}}}[\w@]", own[last]):
            last += 1
        is_kernel = _COMPILED.search(found[1]) is not None
        symbols.definitions.append(Definition(found[3], line, lines.at(found.start()), last, is_kernel))
    kernels = {each.name for each in symbols.definitions if each.is_kernel}
    for found in (*_INDUCTOR_KERNEL.finditer(text), *_KERNEL_IN_STRING.finditer(text)):
        if found[1] not in kernels:
            line = lines.at(found.start(1))
            symbols.definitions.append(Definition(found[1], line, line, line, True))
    symbols.launches = [(found[1], lines.at(found.start())) for found in _PYTHON_LAUNCH.finditer(text)]
    return symbols


def symbols_of(path: str, text: str) -> Symbols:
    if path.endswith((".py", ".pyx")):
        return _python(text)
    return Symbols() if path.endswith((".m", ".jl", ".f90")) else _c_family(text)
