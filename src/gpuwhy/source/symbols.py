"""Find the functions, kernels and kernel launches in one source file."""

import ast
import textwrap
import warnings
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from gpuwhy.source.languages import language_of

_COMPILING = ("triton.jit", "cuda.jit", "rawkernel")
_LAUNCHING = ("cudaLaunch", "hipLaunchKernelGGL")


class Definition(Struct, frozen=True):
    name: str
    line: int
    first_line: int  # with its decorators
    last_line: int
    is_kernel: bool


class Symbols(Struct):
    definitions: list[Definition] = []
    launches: list[tuple[str, int]] = []

    def around(self, line: int) -> list[Definition]:
        """Outermost first."""
        return [each for each in self.definitions if each.first_line <= line <= each.last_line]


def _c_family(text: str) -> Symbols:
    from gpuwhy.source.syntax import line_of, name_in, nodes, parsed, text_of

    symbols = Symbols()
    for node in nodes(parsed(text), "function_definition", "call_expression"):
        if node.type == "function_definition":
            if name := name_in(node.child_by_field_name("declarator")):
                is_kernel = b"__global__" in (node.text or b"")[: name.start_byte - node.start_byte]
                line = line_of(name)
                symbols.definitions.append(
                    Definition(text_of(name), line, line, node.end_point.row + 1, is_kernel)
                )
            continue
        callee, arguments = (
            name_in(node.child_by_field_name("function")),
            node.child_by_field_name("arguments"),
        )
        if text_of(callee).startswith(_LAUNCHING) and arguments and arguments.named_children:
            callee = name_in(arguments.named_children[0])
        elif not any(each.type == "kernel_call_syntax" for each in node.children):
            continue
        if callee:
            symbols.launches.append((text_of(callee), line_of(node)))
    return symbols


def _module(text: str, lines_before: int) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.increment_lineno(ast.parse(textwrap.dedent(text)), lines_before)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _modules(text: str, lines_before: int) -> Iterator[ast.Module]:
    """Of a file that does not parse, as when it is for a newer Python or parts were left out, those parts that do."""
    if whole := _module(text, lines_before):
        yield whole
        return
    rows = text.split("\n")
    heads = ("def ", "async def ", "class ", "@")
    starts = [
        at
        for at, row in enumerate(rows)
        if row.startswith(heads) and not (at and rows[at - 1].startswith("@"))
    ]
    for start, end in pairwise([*starts, len(rows)]):
        own = next(
            (at for at in range(start + 1, end) if rows[at][:1].isalpha() and not rows[at].startswith(heads)),
            end,
        )
        if part := _module("\n".join(rows[start:own]), lines_before + start):
            yield part


def _launched(call: ast.Call) -> str | None:
    """As in kernel[grid](...) or kernel.run(...)."""
    callee = call.func
    if isinstance(callee, ast.Subscript) or (isinstance(callee, ast.Attribute) and callee.attr == "run"):
        return getattr(callee.value, "id", None) or getattr(callee.value, "attr", None)
    return None


def _in_string(node: ast.Constant) -> list[Definition]:
    """Generated and raw kernels are defined in strings."""
    if not isinstance(text := node.value, str):
        return []
    if "triton.jit" in text:
        return [each for each in _python(text, node.lineno - 1).definitions if each.is_kernel]
    found = _c_family(text).definitions if "__global__" in text else []
    lines = (
        (each.name, min(each.line + node.lineno - 1, node.end_lineno or node.lineno))
        for each in found
        if each.is_kernel
    )
    return [Definition(name, line, line, line, True) for name, line in lines]


def _python(text: str, lines_before: int = 0) -> Symbols:
    symbols, compiled = Symbols(), []
    for node in (node for module in _modules(text, lines_before) for node in ast.walk(module)):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                called = (ast.unparse(getattr(each, "func", each)) for each in node.decorator_list)
                is_kernel = any(each.endswith(_COMPILING) for each in called)
                first = min(each.lineno for each in (node, *node.decorator_list))
                symbols.definitions.append(
                    Definition(node.name, node.lineno, first, node.end_lineno or first, is_kernel)
                )
            case ast.Constant():
                symbols.definitions += _in_string(node)
            case ast.Assign(
                targets=[ast.Name(id=name)],
                value=ast.Call(func=ast.Attribute(value=ast.Name(id="async_compile"))),
            ):
                compiled.append(Definition(name, node.lineno, node.lineno, node.lineno, True))
            case ast.Call() if name := _launched(node) or "":
                symbols.launches.append((name, node.lineno))
    kernels = {each.name for each in symbols.definitions if each.is_kernel}
    symbols.definitions += [each for each in compiled if each.name not in kernels]
    symbols.definitions.sort(key=lambda each: each.first_line)
    symbols.launches.sort(key=lambda each: each[1])
    return symbols


def symbols_of(path: str, text: str) -> Symbols:
    language = language_of(path)
    return (
        _python(text)
        if language in ("python", "cython")
        else _c_family(text)
        if language == "cuda"
        else Symbols()
    )
