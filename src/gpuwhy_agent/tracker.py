"""What instrumented code calls. It opens and closes ranges, and folds those that would cost too much."""

import builtins
import itertools
import operator
import sys
import threading
from functools import partial
from os import F_OK, access, getpid  # by name, since a program's tests may put mocks in `os`
from time import perf_counter
from typing import Any, Callable, Dict, List, Optional, Tuple

from gpuwhy_agent import nvtx
from gpuwhy_agent.hostlog import HostLog
from gpuwhy_agent.rewrite import COMPILING, LEAVE, SITES
from gpuwhy_agent.sinks import NvtxSink, ProfilerGate, TorchSink

REVIEW_EVERY = 32  # calls of one site
# A site is folded when it is short beside its own cost, and that cost shows in the run: each pair is
# how many times its cost it lasts at most, and the share of the run from which cost counts.
TINY = (20, 0.0025)  # by the site's own cost
SHORT = (200, 0.02)  # by the cost of all sites
ALLOWANCE_S = 0.001
MAX_COST_S = 100e-6  # a longer reading is the scheduler's doing
POLL_S = 0.05
LONG_RANGE_S = 0.005
_MANY = sys.maxsize

START, STOP = "start", "stop"  # files that appear in the run's folder


class _Stack(threading.local):
    def __init__(self) -> None:
        self.open: List[Tuple[str, Any, float, float]] = []  # name, sink, start, cost


class _Sites(Dict[str, Callable[[], bool]]):
    def __missing__(self, name: str) -> Callable[[], bool]:
        return self.setdefault(name, partial(TRACKER.enter, name))


class Tracker:
    """Idle until `begin`. A range is closed in the sink that opened it, whatever happened since."""

    def __init__(self) -> None:
        self.sites, self._stack = _Sites(), _Stack()
        self.log: Optional[HostLog] = None
        self.folder = ""
        self.settings: Dict[str, Any] = {}
        self.sink: Any = None
        self.torch_is_ready = False
        self.on_poll: List[Callable[[], None]] = []
        self._torch: Optional[TorchSink] = None
        self._gate: Optional[ProfilerGate] = None
        self._reset()

    def _reset(self) -> None:
        self.sites.clear()
        self._totals: Dict[str, List[float]] = {}  # calls, seconds, cost
        self._folded: Dict[str, Any] = {}
        self._cost_s = self._other_cost_s = self._folded_call_s = self._polled = 0.0
        self._began, self._pid, self._owner = perf_counter(), getpid(), threading.get_ident()

    def begin(self, folder: str, settings: Dict[str, Any]) -> None:
        self.folder, self.settings, self.log = folder, settings, HostLog(folder)
        self._gate = ProfilerGate(*settings["gate"]) if settings.get("gate") else None
        self._reset()
        self.log.thread()
        self.poll()

    def _forked(self) -> None:
        """Profilers do not follow a bare fork, so the child logs its own ranges."""
        self._stack.open.clear()
        self._inherited, self._torch, self.sink = self._torch, None, None  # never to be destroyed here
        self.begin(self.folder, dict(self.settings, sink="host"))

    def _open_sink(self) -> Any:
        functions = nvtx.connect() if self.settings["sink"] == "nvtx" else None
        return NvtxSink(functions, self.settings.get("range")) if functions else self.log

    def poll(self) -> None:
        """Follow the supervisor's start and stop."""
        self._polled = perf_counter()
        if self.log is None:
            return
        if access(f"{self.folder}/{STOP}", F_OK) or not access(self.folder, F_OK):
            if self._torch is None or threading.get_ident() == self._owner:
                self.end()
            return
        gated = self.settings.get("gated") and self.settings["sink"] != "nvtx"
        if self.sink is None and (not gated or access(f"{self.folder}/{START}", F_OK)):
            self.sink = self._open_sink()
        wants_torch = self.settings["sink"] == "torch" and self.torch_is_ready and self._torch is None
        if self.sink and wants_torch and threading.get_ident() == self._owner:
            self.settings["sink"] = "host"
            try:
                self._torch = TorchSink(self.folder, bool(self.settings.get("memory")))
            except Exception as error:  # whatever PyTorch raises, the program goes on
                self.log.note("W", f"torch.profiler did not start ({error}), so only host code was recorded.")
        if self._gate and self.sink:
            self._gate.open_if_due()
        for follow in self.on_poll:
            follow()
        self._note_counts()

    def _note_counts(self) -> None:
        assert self.log is not None
        calls = {name: _MANY - operator.length_hint(left) for name, left in list(self._folded.items())}
        for name, count in calls.items():
            self.log.note("C", name, count)
        self.log.note(
            "O", int(1e9 * (self._cost_s + self._other_cost_s + sum(calls.values()) * self._folded_call_s))
        )

    def end(self) -> None:
        if self.log is None or getpid() != self._pid:
            return
        self._note_counts()
        log, torch, self.log, self._torch, self.sink = self.log, self._torch, None, None, None
        self.sites.clear()
        try:
            if torch:
                torch.close()
        except Exception as error:
            log.note("W", f"torch.profiler could not write its trace ({error}).")
        log.close()

    def active_log(self) -> Optional[HostLog]:
        """This process's log, if it is being recorded."""
        if self.log is None:
            return None
        if getpid() != self._pid:
            self._forked()
        if perf_counter() - self._polled > POLL_S:
            self.poll()
        return self.log if self.sink else None

    def charge(self, seconds: float) -> None:
        """Add to our estimate of our own cost."""
        self._other_cost_s += min(seconds, MAX_COST_S)

    def enter(self, name: str) -> bool:
        """Open a range. If this returns True, `leave` must follow."""
        if self.active_log() is None:
            return False
        began = perf_counter()
        sink = self._torch if self._torch and threading.get_ident() == self._owner else self.sink
        if sink is None:
            return False
        if self._gate:
            self._gate.passed(name)
        sink.push(name)
        now = perf_counter()
        self._stack.open.append((name, sink, now, min(now - began, MAX_COST_S)))
        return True

    def leave(self, name: str) -> None:
        if getpid() != self._pid:
            self._forked()
        stack, ended = self._stack.open, perf_counter()
        while stack:  # an interrupt can come between a range's opening and its `try`
            opened, sink, began, cost = stack.pop()
            sink.pop()
            if opened == name:
                self._account(name, ended - began, cost + min(perf_counter() - ended, MAX_COST_S))
                break

    def _account(self, name: str, seconds: float, cost: float) -> None:
        totals = self._totals.setdefault(name, [0, 0.0, 0.0])
        totals[0] += 1
        totals[1] += seconds
        totals[2] += cost
        self._cost_s += cost
        if seconds > LONG_RANGE_S and self.log:  # a process may end without running its exit handlers
            self.poll() if perf_counter() - self._polled > POLL_S else self._note_counts()
        if totals[0] % REVIEW_EVERY == 0 and name in self.sites and name not in self._folded:
            run_s = perf_counter() - self._began
            for (times, share), spent in ((TINY, totals[2]), (SHORT, self._cost_s)):
                if totals[1] < times * totals[2] and spent > share * run_s + ALLOWANCE_S:
                    self._fold(name)
                    break

    def _fold(self, name: str) -> None:
        """From now on the site only counts, by using up an iterator: no Python frame runs for that."""
        self._folded[name] = itertools.repeat(False, _MANY)
        self.sites[name] = self._folded[name].__next__
        if not self._folded_call_s:
            sites, began = {name: itertools.repeat(False).__next__}, perf_counter()
            for _ in range(1000):
                sites[name]()
            self._folded_call_s = (perf_counter() - began) / 1000


TRACKER = Tracker()


def install() -> None:
    """Provide the names that instrumented code uses."""
    vars(builtins).update({SITES: TRACKER.sites, LEAVE: TRACKER.leave})
    vars(builtins).setdefault(COMPILING, None)
