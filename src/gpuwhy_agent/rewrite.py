"""Before Python 3.12: give a module's functions and loops ranges, without moving a line or adding a variable.

A function holds its statements twice. The first copy has ranges and calls `hooks`. The second is as it was written:
it runs while nothing records and wherever gpuwhy is absent, and it is the only one that torch.compile sees.
"""

import ast
import copy
import re
import warnings
from types import CodeType
from typing import Any, Dict, Iterator, Tuple

from gpuwhy_agent import sites
from gpuwhy_agent.sites import Block

# These are builtins. COMPILING is None or a function, since torch.compile accepts no other kind of builtin.
HOOKS, COMPILING = "__gpuwhy__", "__gpuwhy_compiling__"

# Even NameError can be missing from a function's builtins, so the second try tells a missing name from an interrupt.
_FUNCTION = f"""
try: {COMPILING}
except:
    try: {COMPILING}
    except: pass
    else: raise
else:
    if (not {COMPILING} or not {COMPILING}()){{}}: pass
"""
_ENTER = f"{{0!r}} not in {HOOKS}.folded and {HOOKS}.enter({{0!r}})"
_LEAVE = f"try: pass\nfinally: {HOOKS}.leave({{!r}})"
_DECLARATIONS = (ast.Global, ast.Nonlocal)
_COMPILERS = re.compile(r"\w*jit|(gu)?vectorize|stencil|cfunc|jitclass|script|rawkernel|kernel|overload\w*")

Key = Tuple[str, int]  # a function's name and first line, which tell it from the others in its file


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
        elif not isinstance(statement, sites.DEFINITIONS):
            found += [each for inner in sites.blocks(statement) for each in _lift_declarations(inner)]
    return found


def _placed(text: str, beside: Any) -> Any:
    """On the first line of `beside`, and with no columns for a traceback to underline."""
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        vars(node).update(lineno=beside.lineno, end_lineno=beside.lineno, col_offset=-1, end_col_offset=-1)
    return statement


def _leaving(name: str, statements: Block) -> ast.stmt:
    attempt = _placed(_LEAVE.format(name), statements[0])
    attempt.body = statements
    return attempt


def _ranged(name: str, rewritten: Block, plain: Block) -> ast.stmt:
    guard = _placed(f"if {_ENTER.format(name)}: pass", plain[0])
    guard.body, guard.orelse = [_leaving(name, rewritten)], plain
    return guard


def _with_passes(loop: Any, name: str) -> Block:
    """The loop marks its passes until they prove too short, and then a copy that marks nothing takes over."""
    if not sites.has_passes(loop):
        return [loop]
    marked = copy.deepcopy(loop)
    marked.body.insert(0, _placed(f"{HOOKS}.mark({name!r})", loop.body[0]))
    if isinstance(loop, ast.For):
        items = _placed(f"{HOOKS}.items({name!r}, {HOOKS}.iter())", loop).value
        items.args[1].args = [marked.iter]
        marked.iter, marked.orelse = items, [loop]
        loop.iter = _placed(f"{HOOKS}.rest()", loop).value
    else:
        goes_on = _placed(f"{HOOKS}.goes_on({name!r}) and True", loop).value
        goes_on.values[1] = marked.test
        choice = _placed(f"if {HOOKS}.rest(): pass", loop)
        choice.body, choice.orelse = [loop], marked.orelse
        marked.test, marked.orelse = goes_on, [choice]
    return [_placed(f"{HOOKS}.begin_loop({name!r})", loop), marked]


class _Rewriter:
    def __init__(self, names: sites.Names) -> None:
        self.names = names
        self.functions: Dict[Key, str] = {}
        self._depth = 0  # in functions

    def _timed(self, value: ast.expr) -> ast.expr:
        place = self.names.at(f"lock {value.col_offset}", value.lineno)
        choice = _placed(f"0 if {place!r} in {HOOKS}.untimed else {HOOKS}.timed({place!r})", value).value
        choice.body = copy.deepcopy(value)
        choice.orelse.args.append(value)
        return choice

    def _time_locks(self, statement: ast.stmt) -> None:
        for item in sites.entered_objects(statement):
            item.context_expr = self._timed(item.context_expr)
        method = sites.lock_method(statement)
        if method and not isinstance(method.value, ast.Call):
            method.value = self._timed(method.value)

    def _loop(self, loop: ast.stmt, scope: str, is_outermost: bool) -> ast.stmt:
        name, plain = self.names.of_loop(loop), copy.deepcopy(loop)
        self._time_locks(loop)
        for block in sites.blocks(loop):
            block[:] = self.block(block, scope, False)
        if not is_outermost:
            return _ranged(name, [loop], [plain])
        # A script's own loop may have begun before the recording did, and so run as its plain copy.
        return _ranged(name, _with_passes(loop, name), [plain] if scope else _with_passes(plain, name))

    def block(self, statements: Block, scope: str, is_outermost: bool = True) -> Block:
        """Statements that run without a pause, with their loops and definitions rewritten."""
        done: Block = []
        for statement in statements:
            if sites.is_loop(statement):
                statement = self._loop(statement, scope, is_outermost)
            elif isinstance(statement, sites.DEFINITIONS):
                statement = self._definition(statement, scope + statement.name)
            else:
                self._time_locks(statement)
                for block in sites.blocks(statement):
                    block[:] = self.block(block, scope, is_outermost)
            done.append(statement)
        return done

    def _stretches(self, statements: Block, name: str, scope: str) -> Block:
        """Each stretch between two pauses has a range."""
        done: Block = []
        stretch: Block = []
        for statement in [*statements, None]:
            if statement is not None and not sites.suspends(statement):
                stretch.append(statement)
                continue
            if stretch:
                plain = copy.deepcopy(stretch)
                done.append(_ranged(name, self.block(stretch, scope), plain))
                stretch = []
            if statement is not None:
                for block in [] if isinstance(statement, sites.DEFINITIONS) else sites.blocks(statement):
                    block[:] = self._stretches(block, name, scope)
                done.append(statement)
        return done

    def _body(self, body: Block, name: str, scope: str) -> Block:
        plain, ending = copy.deepcopy(body), ast.copy_location(ast.Return(None), body[-1])
        self._depth += 1
        if any(map(sites.suspends, body)):
            choice = _placed(_FUNCTION.format(""), body[0])
            choice.orelse[0].body = [*self._stretches(body, name, scope), ending]
        else:
            choice = _placed(_FUNCTION.format(" and " + _ENTER.format(name)), body[0])
            choice.orelse[0].body = [_leaving(name, self.block(body, scope)), ending]
        self._depth -= 1
        return [choice, *plain]

    def _definition(self, definition: Any, qualified: str) -> ast.stmt:
        first = 0 if ast.get_docstring(definition, clean=False) is None else 1
        head, body = definition.body[:first], definition.body[first:]
        if _is_compiled(definition) or not body:
            return definition
        if isinstance(definition, ast.ClassDef):
            # A metaclass can give a class a namespace that answers to every name.
            head.append(_placed(f"global {HOOKS}", definition))
            definition.body = head + self.block(body, qualified + ".")
            return definition
        name = self.names.of_function(definition, qualified)
        self.functions[definition.name, [*definition.decorator_list, definition][0].lineno] = name
        untouched = copy.deepcopy(definition) if self._depth else None
        definition.body = head + _lift_declarations(body) + self._body(body, name, qualified + ".")
        definition.decorator_list.append(_placed(f"{HOOKS}.defines({name!r})", definition).value)
        if untouched is None:
            return definition
        # A closure is made again and again, and once it is folded it is made without ranges.
        guard = _placed(f"if {name!r} in {HOOKS}.folded: pass", definition)
        guard.body, guard.orelse = [untouched], [definition]
        return guard


def instrumented(text: str, filename: str, label: str) -> Tuple[CodeType, Dict[Key, str]]:
    """The module, and the names of its functions' ranges. `label` stands for the file in those."""
    rewriter = _Rewriter(sites.Names(label, text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the original gives them
        tree = ast.parse(text, filename)
        tree.body = rewriter.block(tree.body, "")
        return compile(tree, filename, "exec", dont_inherit=True), rewriter.functions


def functions_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from functions_in(constant)
