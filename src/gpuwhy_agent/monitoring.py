"""From Python 3.12: give functions and loops ranges through sys.monitoring, and leave their code alone.

A place that a callback answers with DISABLE costs nothing from then on. That is the answer for every library, for
every line but those where a loop begins or ends, and for whatever is folded.
"""

import os
import sys
import threading
from sys import _getframe
from time import perf_counter
from types import CodeType, FrameType
from typing import Any, Dict, List, Optional, Set, Tuple

from gpuwhy_agent import locks, outline, passes, usercode
from gpuwhy_agent.tracker import TRACKER

_api: Any = vars(sys)["monitoring"]
_EVENTS, DISABLE = _api.events, _api.DISABLE
_UNASSIGNED_TOOLS = (4, 3)  # the others are for debuggers, coverage, cProfile and optimizers


class _Loop:
    def __init__(self, loop: outline.Loop, flow: outline.Flow) -> None:
        self.name, self.lines, self.header = loop.name, loop.lines, loop.header
        self.exits = flow.leaving(loop.lines)
        self.pass_offset, self.pass_line = flow.first_of(loop.body) if loop.has_passes else (-1, -1)
        self.entry_offset = -1
        self.running: List[_Open] = []  # in any thread


class _Code:
    """One module, class body or function of the user's."""

    def __init__(self, code: CodeType, scope: outline.Scope) -> None:
        self.code, self.name = code, scope.name
        self.events = _EVENTS.PY_RETURN | _EVENTS.PY_YIELD | _EVENTS.PY_RESUME
        self.events |= _EVENTS.CALL if scope.uses_locks else 0
        self.loops: List[_Loop] = []
        self.withs: Optional[locks.Withs] = None
        if scope.loops or scope.entering:
            flow = outline.Flow(code)
            self.events |= _EVENTS.LINE
            self.loops = [_Loop(each, flow) for each in scope.loops]
            self.withs = locks.Withs(scope.entering, flow)
        self.loop_lines: Set[int] = set()  # those at which a loop begins, ends or begins a pass
        for loop in self.loops:
            self.loop_lines |= {*loop.header, *loop.exits, loop.pass_line}
        self.running: List[_Open] = []
        self.has_needed_line_off = False
        _api.set_local_events(_state.tool, code, self.events)

    def switch_lines_on(self) -> None:
        """Python forgets what was disabled when an event is switched off."""
        if self.has_needed_line_off:
            self.has_needed_line_off = False
            _api.set_local_events(_state.tool, self.code, self.events & ~_EVENTS.LINE)
            _api.set_local_events(_state.tool, self.code, self.events)


class _Open:
    """A function or loop that a frame is in."""

    __slots__ = ("code", "frame", "has_range", "loop", "name", "passes", "peers")

    def __init__(self, code: _Code, loop: Optional[_Loop], name: str, frame: int) -> None:
        self.code, self.loop, self.name, self.frame = code, loop, name, frame
        self.passes = passes.begin(name, frame) if loop and loop.pass_offset >= 0 else None
        self.peers = loop.running if loop else code.running
        self.has_range = False
        self.peers.append(self)
        _THREAD.open.append(self)
        self.has_range = TRACKER.enter(name)

    def close(self) -> None:
        _THREAD.open.pop()
        self.peers.remove(self)
        if self.has_range:
            TRACKER.leave(self.name)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: List[_Open] = []


class _State:
    def __init__(self) -> None:
        self.tool: Optional[int] = None
        self.roots: List[str] = []
        self.files: Dict[str, Dict[Tuple[str, int], outline.Scope]] = {}


_THREAD, _state = _Thread(), _State()
_watched: Dict[int, _Code] = {}  # by the id of its code


def _scopes_of_file(filename: str, space: Dict[str, Any]) -> Dict[Tuple[str, int], outline.Scope]:
    is_script = space.get("__name__") in ("__main__", "__mp_main__") and space.get("__spec__") is None
    is_cell = is_script and not os.path.exists(filename)
    if is_script and not is_cell and space.get("__file__") == filename:
        _state.roots.append(usercode.folder_of(filename))
    source = None if filename in ("<string>", "<stdin>") else usercode.read(filename, _state.roots, is_cell)
    try:
        return outline.scopes(source) if source and usercode.adopt(source) else {}
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # a template, or a file that has changed
        return {}


def _watch(frame: FrameType) -> Optional[_Code]:
    code, filename = frame.f_code, usercode.file_of(frame.f_code, frame.f_globals)
    if filename not in _state.files:
        _state.files[filename] = _scopes_of_file(filename, frame.f_globals)
    scope = _state.files[filename].get((code.co_name, code.co_firstlineno))
    return _watched.setdefault(id(code), _Code(code, scope)) if scope else None


def _on_start(code: CodeType, _: int) -> Any:
    frame = _getframe(1)
    watched = _watched.get(id(code)) or _watch(frame)
    if watched is None or watched.name is None or watched.name in TRACKER.folded:
        return DISABLE
    _Open(watched, None, watched.name, id(frame))
    return None


def _on_end(code: CodeType, _: int, __: Any) -> None:
    watched = _watched.get(id(code))
    if watched is None:
        return
    frame, stack = id(_getframe(1)), _THREAD.open
    # The outer calls of a recursive function end when it is folded, since watching for their ends is its cost.
    while (
        stack and stack[-1].code is watched and (stack[-1].frame == frame or watched.name in TRACKER.folded)
    ):
        stack[-1].close()
    if watched.name in TRACKER.folded and not watched.running:
        _api.set_local_events(_state.tool, code, 0)
    else:
        watched.switch_lines_on()


def _follow_loops(watched: _Code, line: int, frame: FrameType) -> bool:
    """End, mark or begin the loops that this line ends, marks or begins. Returns whether it did any of that."""
    stack, here, acted = _THREAD.open, id(frame), False

    def innermost() -> Optional[_Loop]:
        return stack[-1].loop if stack and stack[-1].frame == here else None

    loop = innermost()
    while loop and line not in loop.lines:
        stack[-1].close()
        loop, acted = innermost(), True
    marked = stack[-1].passes if loop and frame.f_lasti == loop.pass_offset else None
    if marked and not marked.is_over:
        marked.mark()
    for each in watched.loops:
        is_inside = loop is None or each.lines.start > loop.lines.start
        if line in each.header and is_inside and each.name not in TRACKER.folded:
            each.entry_offset, acted = frame.f_lasti, True
            watched.has_needed_line_off |= bool(_Open(watched, each, each.name, here).passes)
    return acted


def _is_awaited(loop: _Loop, line: int, offset: int) -> bool:
    """Whether a run of the loop, in any thread, has yet to end or to begin a pass at this place."""
    if line in loop.exits:
        return bool(loop.running)
    return offset == loop.pass_offset and any(
        each.passes and not each.passes.is_over for each in loop.running
    )


def _answer_line(watched: _Code, line: int, frame: FrameType) -> Any:
    is_at_lock = False
    if watched.withs and line in watched.withs.lines:
        is_at_lock = True
        watched.withs.reach(line, frame)
    elif line not in watched.loop_lines:
        return DISABLE
    if _follow_loops(watched, line, frame):
        watched.switch_lines_on()
        return None
    offset, loops = frame.f_lasti, [each for each in watched.loops if each.name not in TRACKER.folded]
    if is_at_lock or any(_is_awaited(each, line, offset) for each in watched.loops):
        return None
    watched.has_needed_line_off |= any(line in each.exits or offset == each.entry_offset for each in loops)
    return DISABLE


def _on_line(code: CodeType, line: int) -> Any:
    began, watched = perf_counter(), _watched.get(id(code))
    answer = _answer_line(watched, line, _getframe(1)) if watched else DISABLE
    TRACKER.charge_open_range(perf_counter() - began)
    return answer


def _on_call(code: CodeType, _: int, function: Any, first: Any) -> Any:
    watched = _watched.get(id(code))
    return None if watched and locks.follow_call(watched.withs, function, first, _getframe(1)) else DISABLE


_CALLBACKS = {
    _EVENTS.PY_START: _on_start,
    _EVENTS.PY_RESUME: _on_start,
    _EVENTS.PY_RETURN: _on_end,
    _EVENTS.PY_YIELD: _on_end,
    _EVENTS.PY_UNWIND: _on_end,
    _EVENTS.LINE: _on_line,
    _EVENTS.CALL: _on_call,
    _EVENTS.C_RETURN: locks.on_return,
}


def install(roots: List[str]) -> None:
    _state.roots, _state.tool = roots, next((n for n in _UNASSIGNED_TOOLS if _api.get_tool(n) is None), None)
    if _state.tool is None:
        usercode.warn("The program ran without ranges, because other tools use sys.monitoring.")
        return
    _api.use_tool_id(_state.tool, "gpuwhy")
    for event, callback in _CALLBACKS.items():
        _api.register_callback(_state.tool, event, callback)
    _api.set_events(_state.tool, _EVENTS.PY_START | _EVENTS.PY_UNWIND)
    _api.restart_events()  # an earlier recording disabled some


def uninstall() -> None:
    if _state.tool is not None:
        _api.set_events(_state.tool, 0)
        for watched in _watched.values():
            _api.set_local_events(_state.tool, watched.code, 0)
        _api.free_tool_id(_state.tool)
    _watched.clear()
    _state.files.clear()
    _THREAD.open.clear()
