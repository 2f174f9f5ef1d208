"""Compile the user's files with ranges, and swap a function between that code and its own."""

import contextlib
import os
import weakref
from collections import defaultdict
from time import perf_counter
from types import CodeType, FunctionType
from typing import Any, Dict, Iterator, List, Optional, Tuple

from gpuwhy_agent import rewrite, usercode
from gpuwhy_agent.rewrite import Key
from gpuwhy_agent.tracker import TRACKER

_pairs: Dict[int, Tuple[CodeType, CodeType]] = {}  # rewritten and original, by the id of the first
_by_file: Dict[str, Dict[Key, Tuple[CodeType, str]]] = {}  # each rewritten function, and its range's name
# Those that have ranges, by the name of their range.
_functions: "Dict[str, weakref.WeakSet[FunctionType]]" = defaultdict(weakref.WeakSet)


def _key(code: CodeType) -> Key:
    return code.co_name, code.co_firstlineno


def compiled(source: usercode.Source) -> Optional[CodeType]:
    """The module with ranges, or None to let Python compile the file, and report its errors, as usual."""
    try:
        module = compile(source.text, source.filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if not usercode.adopt(source):
        return None
    try:
        rewritten, names = rewrite.instrumented(source.text, source.filename, source.label)
    except (SyntaxError, ValueError, RecursionError) as error:  # such as Python's limit of 20 nested blocks
        usercode.warn(f"{source.label} ran without ranges: {error}.")
        return None
    plain = {_key(code): code for code in rewrite.functions_in(module)}
    ranged = _by_file[source.filename] = {}
    for code in rewrite.functions_in(rewritten):
        original = plain.get(_key(code))
        if rewrite.COMPILING in code.co_names and original and original.co_freevars == code.co_freevars:
            _pairs[id(code)], ranged[_key(code)] = (code, original), (code, names[_key(code)])
    return rewritten


def compiled_file(filename: str, roots: List[str]) -> Optional[CodeType]:
    source = usercode.read(filename, roots)
    return compiled(source) if source else None


def keep_track(name: str, function: FunctionType) -> FunctionType:
    began = perf_counter()
    _functions[name].add(function)
    TRACKER.account(name, 0, perf_counter() - began)
    return function


def restore(function: Any) -> None:
    if type(function) is FunctionType and id(function.__code__) in _pairs:
        function.__code__ = _pairs[id(function.__code__)][1]


def restore_named(name: str) -> None:
    """Every function with a range of this name gets its own code back."""
    functions = _functions.pop(name, None)
    while functions:
        with contextlib.suppress(KeyError):  # the last one was just collected
            restore(functions.pop())


def restore_all() -> None:
    for name in list(_functions):
        restore_named(name)
    _by_file.clear()


@contextlib.contextmanager
def restored(function: FunctionType) -> Iterator[None]:
    code = function.__code__
    restore(function)
    try:
        yield
    finally:
        function.__code__ = code


def _plain_constants(code: CodeType) -> List[str]:
    return [repr(each) for each in code.co_consts if not isinstance(each, (CodeType, frozenset))]


def _is_same(running: CodeType, compiled: CodeType) -> bool:
    """Whether the file still holds the function that runs."""
    if (running.co_code, running.co_names) != (compiled.co_code, compiled.co_names):
        return False
    inner = zip(rewrite.functions_in(running), rewrite.functions_in(compiled))
    return _plain_constants(running) == _plain_constants(compiled) and all(_is_same(*each) for each in inner)


def give_ranges(function: FunctionType, roots: List[str]) -> None:
    """To a function that we did not compile."""
    code, filename = function.__code__, usercode.file_of(function.__code__, function.__globals__)
    is_cell = function.__module__ == "__main__" and not os.path.exists(filename)
    if filename not in _by_file:
        source = usercode.read(filename, roots, is_cell)
        if not (source and compiled(source)):
            _by_file[filename] = {}
    ranged, name = _by_file[filename].get(_key(code), (None, ""))
    if ranged is None or ranged.co_freevars != code.co_freevars:
        return
    # A notebook's cell cannot have changed, but its statements are compiled one by one, and so differently.
    if name not in TRACKER.folded and (is_cell or _is_same(code, _pairs[id(ranged)][1])):
        _pairs[id(ranged)], function.__code__ = (ranged, code), ranged
        keep_track(name, function)
