"""From Python 3.12: the lines of a function at which its loops begin and end, and at which it takes a lock."""

import ast
import dis
import warnings
from collections import defaultdict
from types import CodeType
from typing import Any, Dict, List, Optional, Set, Tuple

from gpuwhy_agent import sites, usercode

_NEVER_FALLS_THROUGH = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE_VARARGS",
    "RERAISE",
)


class Loop:
    def __init__(self, statement: Any, name: str, is_outermost: bool) -> None:
        self.name, self.has_passes = name, is_outermost and sites.has_passes(statement)
        self.lines = range(statement.lineno, statement.end_lineno + 1)
        self.header = range(
            statement.lineno, (getattr(statement, "iter", None) or statement.test).end_lineno + 1
        )
        self.body = range(max(statement.body[0].lineno, self.header.stop), statement.body[-1].end_lineno + 1)


class Scope:
    """What the source says of a module, a class or a function. Only a function has a range of its own."""

    def __init__(self, name: Optional[str]) -> None:
        self.name = name
        self.loops: List[Loop] = []  # the outer before the inner
        self.entering: Set[int] = set()  # the lines of `with` statements that may take a lock
        self.uses_locks = False


def scopes(source: usercode.Source) -> Dict[Tuple[str, int], Scope]:
    """By the name and first line of their code."""
    names, found = sites.Names(source.label, source.text), {("<module>", 1): Scope(None)}

    def visit(block: sites.Block, scope: Scope, prefix: str, is_outermost: bool) -> None:
        for statement in block:
            if isinstance(statement, sites.DEFINITIONS):
                qualified, is_class = prefix + statement.name, isinstance(statement, ast.ClassDef)
                inner = Scope(None if is_class else names.of_function(statement, qualified))
                found[statement.name, min(each.lineno for each in (statement, *statement.decorator_list))] = (
                    inner
                )
                visit(statement.body, inner, qualified + ".", True)
                continue
            is_loop = sites.is_loop(statement) and not sites.suspends(statement)
            if is_loop:
                scope.loops.append(Loop(statement, names.of_loop(statement), is_outermost))
            if sites.entered_objects(statement):
                scope.entering.add(statement.lineno)
            scope.uses_locks |= bool(scope.entering or sites.lock_method(statement))
            for inner_block in sites.blocks(statement):
                visit(inner_block, scope, prefix, is_outermost and not is_loop)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the file gave them
        visit(ast.parse(source.text).body, found["<module>", 1], "", True)
    return found


class Flow:
    """Which lines can run directly after each line of some code, by a jump, an exception or neither."""

    def __init__(self, code: CodeType) -> None:
        bytecode: Any = dis.Bytecode(code)
        steps = list(bytecode)
        self._line_at: Dict[int, Optional[int]] = {each.offset: each.positions.lineno for each in steps}
        targets: Dict[int, Set[int]] = defaultdict(set)
        for step, following in zip(steps, steps[1:]):
            if not step.opname.startswith(_NEVER_FALLS_THROUGH):
                targets[step.offset].add(following.offset)
        for step in steps:
            if step.opcode in dis.hasjrel:
                targets[step.offset].add(step.argval)
        for handler in bytecode.exception_entries:
            for offset in range(handler.start, handler.end, 2):
                targets[offset].add(handler.target)
        self._after: Dict[int, Set[int]] = defaultdict(set)
        for offset, line in self._line_at.items():
            if line:
                self._after[line] |= self._lines_reached(targets[offset], targets)

    def _lines_reached(self, offsets: Set[int], targets: Dict[int, Set[int]]) -> Set[int]:
        """Instructions without a line are passed through."""
        seen, pending = set(offsets), list(offsets)
        while pending:
            offset = pending.pop()
            if not self._line_at.get(offset):
                pending += targets[offset] - seen
                seen |= targets[offset]
        return {line for line in map(self._line_at.get, seen) if line}

    def leaving(self, lines: range) -> Set[int]:
        return {after for line in lines for after in self._after.get(line, ()) if after not in lines}

    def first_of(self, lines: range) -> Tuple[int, int]:
        """The offset and line of their first instruction, or -1 for both."""
        return next(((at, line) for at, line in self._line_at.items() if line and line in lines), (-1, -1))
