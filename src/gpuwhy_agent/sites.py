"""Which functions and loops of a file get ranges, and what those ranges are called."""

import ast
import re
from typing import Any, Iterator, List

MAX_HEADER = 40
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_SUSPENDS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
# A name goes wherever the recording goes, so it holds neither a string nor a comment.
_STRING = re.compile(r"""("{3}|'{3}|["'])(?:\\.|(?!\1).)*(?:\1|$)""")

Block = List[ast.stmt]


def _in_frame(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all that runs in the same frame."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        inner = node.body if isinstance(node, DEFINITIONS) else []
        pending += [child for child in ast.iter_child_nodes(node) if child not in inner]


def suspends(node: ast.AST) -> bool:
    """A range must not stay open while its frame is suspended."""
    return any(isinstance(each, _SUSPENDS) or getattr(each, "is_async", 0) for each in _in_frame(node))


def blocks(statement: ast.AST) -> List[Block]:
    owners = [statement, *getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    found = (getattr(owner, name, None) for owner in owners for name in ("body", "orelse", "finalbody"))
    return [block for block in found if isinstance(block, list) and block]


def is_loop(statement: ast.AST) -> bool:
    """A loop over a few items that are written out is not one that a user would want to find."""
    is_written_out = isinstance(getattr(statement, "iter", None), (ast.Tuple, ast.List))
    return isinstance(statement, (ast.For, ast.While)) and not is_written_out


def has_passes(loop: Any) -> bool:
    """The passes of a loop that calls nothing are not a program's iterations."""
    return any(isinstance(node, ast.Call) for statement in loop.body for node in ast.walk(statement))


def lock_method(statement: ast.AST) -> Any:
    """The `lock.acquire` or `lock.release` that a statement calls, or None."""
    value = getattr(statement, "test", None) or getattr(statement, "value", None)
    method = value.func if isinstance(value, ast.Call) else None
    return method if isinstance(method, ast.Attribute) and method.attr in ("acquire", "release") else None


def entered_objects(statement: ast.AST) -> List[ast.withitem]:
    """What a `with` enters that may be a lock. The result of a call is a file or a context that was just made."""
    items = statement.items if isinstance(statement, ast.With) else []
    return [item for item in items if not isinstance(item.context_expr, ast.Call)]


class Names:
    """`label` stands for the file."""

    def __init__(self, label: str, text: str) -> None:
        self._label, self._lines = label, text.split("\n")

    def at(self, text: str, line: int) -> str:
        return "{} ({}:{})".format(text.replace(";", ","), self._label, line)

    def of_function(self, definition: Any, qualified: str) -> str:
        line = definition.lineno  # before Python 3.8, that of its first decorator
        while definition.decorator_list and not re.match(r"\s*(async|def)\b", self._lines[line - 1]):
            line += 1
        return self.at(qualified, line)

    def of_loop(self, loop: Any) -> str:
        header, body = self._lines[loop.lineno - 1], loop.body[0]
        if body.lineno == loop.lineno:  # its offset counts bytes
            header = header.encode("utf-8", "replace")[: body.col_offset].decode("utf-8", "replace")
        header = _STRING.sub("'...'", header).split("#")[0]
        header = " ".join(header.split()).rstrip(":")
        header = re.sub(r"^(for|while)\b ?", r"\1 ", header.replace(" (", "("))
        return self.at(header if len(header) <= MAX_HEADER else header[: MAX_HEADER - 3] + "...", loop.lineno)
