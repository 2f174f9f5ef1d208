"""Give a module's functions and loops ranges, without moving a line or adding a frame or a variable.

Some statements become

    if (not __gpuwhy_compiling__ or not __gpuwhy_compiling__()) and __gpuwhy__[NAME]():
        try: <the statements, with their loops rewritten too>
        finally: __gpuwhy_leave__(NAME)
    else: <the statements as they were>

The plain copy runs once a site is folded, and is the only one that torch.compile sees. In the other,
locks are timed, and an outermost loop marks its passes the first time that a thread enters it.
"""

import ast
import copy
import re
import warnings
from types import CodeType
from typing import Any, Iterator, List

SITES, LEAVE, COMPILING = "__gpuwhy__", "__gpuwhy_leave__", "__gpuwhy_compiling__"
PASSES, LOCK = "__gpuwhy_passes__", "__gpuwhy_lock__"
MAX_HEADER = 40

_TEMPLATE = f"""
if (not {COMPILING} or not {COMPILING}()) and {SITES}[{{0!r}}]():
    try: pass
    finally: {LEAVE}({{0!r}})
"""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SUSPENDS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
_DECLARATIONS = (ast.Global, ast.Nonlocal)
_COMPILERS = re.compile(r"\w*jit|(gu)?vectorize|stencil|cfunc|jitclass|script|rawkernel|kernel|overload\w*")

Block = List[ast.stmt]


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all that runs in the same frame."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        inner = node.body if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else []
        pending += [child for child in ast.iter_child_nodes(node) if child not in inner]


def _suspends(node: ast.AST) -> bool:
    return any(isinstance(each, _SUSPENDS) or getattr(each, "is_async", 0) for each in _in_scope(node))


def _blocks(statement: ast.AST) -> List[Block]:
    owners = [statement, *getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    found = (getattr(owner, name, None) for owner in owners for name in ("body", "orelse", "finalbody"))
    return [block for block in found if isinstance(block, list) and block]


def _is_compiled(definition: Any) -> bool:
    called = (getattr(each, "func", each) for each in definition.decorator_list)
    return any(_COMPILERS.fullmatch(getattr(each, "attr", getattr(each, "id", ""))) for each in called)


def _lift_declarations(block: Block) -> Block:
    """Take out `global` and `nonlocal`, which may not follow a use of their names, as a second copy would."""
    found: Block = []
    for at, statement in enumerate(block):
        if isinstance(statement, _DECLARATIONS):
            found.append(statement)
            block[at] = ast.copy_location(ast.Pass(), statement)
        elif not isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
            found += [each for inner in _blocks(statement) for each in _lift_declarations(inner)]
    return found


def _placed(text: str, beside: ast.AST) -> Any:
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, beside)
    return statement


def _timing_locks(statements: Block) -> Block:
    """Whatever these enter, acquire or release goes through LOCK first. Nested statements get theirs in turn."""

    def wrapped(value: ast.expr) -> ast.expr:
        if isinstance(
            value, ast.Call
        ):  # a file or a context that was just made, or one that is wrapped already
            return value
        call = _placed(f"{LOCK}()", value).value
        call.args = [value]
        return call

    for statement in statements:
        for item in statement.items if isinstance(statement, ast.With) else ():
            item.context_expr = wrapped(item.context_expr)
        value = getattr(statement, "test", None) or getattr(statement, "value", None)
        method = value.func if isinstance(value, ast.Call) else None
        if isinstance(method, ast.Attribute) and method.attr in ("acquire", "release"):
            method.value = wrapped(method.value)
    return statements


def _with_passes(loop: Any, name: str) -> ast.stmt:
    if not any(isinstance(node, ast.Call) for statement in loop.body for node in ast.walk(statement)):
        return loop
    marked, choice = copy.deepcopy(loop), _placed(f"if {PASSES}.is_first({name!r}): pass", loop)
    marked.body.insert(0, _placed(f"{PASSES}[{name!r}]()", loop.body[0]))
    choice.body, choice.orelse = [marked], [loop]
    return choice


class _Rewriter:
    def __init__(self, label: str, lines: List[str]) -> None:
        self.label, self.lines = label, lines

    def _name(self, text: str, line: int) -> str:
        return "{} ({}:{})".format(text.replace(" (", "(").replace(";", ","), self.label, line)

    def _ranged(self, name: str, plain: Block, rewritten: Block) -> ast.stmt:
        guard = _placed(_TEMPLATE.format(name), plain[0])
        guard.body[0].body, guard.orelse = rewritten, plain
        return guard

    def _loop(self, loop: ast.stmt, scope: str, is_outermost: bool) -> ast.stmt:
        header = " ".join(self.lines[loop.lineno - 1].split("#")[0].split()).rstrip(":")
        header = re.sub(r"^(for|while)\b ?", r"\1 ", header.replace(" (", "("))
        header = header if len(header) <= MAX_HEADER else header[: MAX_HEADER - 3] + "..."
        name = "{} ({}:{})".format(header.replace(";", ","), self.label, loop.lineno)
        plain = copy.deepcopy(loop)
        for block in _blocks(loop):
            block[:] = self.block(block, scope, False)
        if not is_outermost:
            return self._ranged(name, [plain], [loop])
        # A script's own loop may have begun before the recording did, and so run as its plain copy.
        return self._ranged(name, [plain if scope else _with_passes(plain, name)], [_with_passes(loop, name)])

    def block(self, statements: Block, scope: str, is_outermost: bool = True) -> Block:
        """Statements that run without a pause, with their loops and definitions rewritten."""
        done: Block = []
        for statement in _timing_locks(statements):
            # A loop over a few items that are written out is not one that a user would want to find.
            if isinstance(statement, (ast.For, ast.While)) and not isinstance(
                getattr(statement, "iter", None), (ast.Tuple, ast.List)
            ):
                statement = self._loop(statement, scope, is_outermost)
            elif isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
                if not _is_compiled(statement):
                    self._definition(statement, scope + statement.name)
            else:
                for block in _blocks(statement):
                    block[:] = self.block(block, scope, is_outermost)
            done.append(statement)
        return done

    def _stretches(self, statements: Block, name: str, scope: str) -> Block:
        """A range must not stay open while its frame is suspended, so each stretch between pauses has one."""
        done: Block = []
        stretch: Block = []
        for statement in [*statements, None]:
            if statement is not None and not _suspends(statement):
                stretch.append(statement)
                continue
            if stretch:
                done.append(self._ranged(name, copy.deepcopy(stretch), self.block(stretch, scope)))
                stretch = []
            if statement is not None:
                for block in [] if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) else _blocks(statement):
                    block[:] = self._stretches(block, name, scope)
                done.append(statement)
        return done

    def _definition(self, definition: Any, qualified: str) -> None:
        if isinstance(definition, ast.ClassDef):
            definition.body = self.block(definition.body, qualified + ".")
            return
        first = 0 if ast.get_docstring(definition, clean=False) is None else 1
        head, body = definition.body[:first], definition.body[first:]
        head += _lift_declarations(body)
        line = definition.lineno  # before Python 3.8, that of its first decorator
        while definition.decorator_list and not re.match(r"\s*(async|def)\b", self.lines[line - 1]):
            line += 1
        definition.body = head + self._stretches(body, self._name(qualified, line), qualified + ".")


def instrumented(text: str, filename: str, label: str) -> CodeType:
    """`label` stands for the file in the ranges' names."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the original gives them
        tree = ast.parse(text, filename)
        tree.body = _Rewriter(label, text.split("\n")).block(tree.body, "")
        return compile(tree, filename, "exec", dont_inherit=True)


def functions_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from functions_in(constant)
