"""Signals that are sent to gpuwhy reach the program as they would without it: unchanged, and once."""

import collections
import contextlib
import os
import signal
import subprocess
from typing import Deque, List, Tuple

NAMES = [name for name in "SIGINT SIGTERM SIGHUP SIGQUIT SIGUSR1 SIGUSR2".split() if hasattr(signal, name)]
ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")  # the others ask a program to do something, and to go on
_FROM_A_TERMINAL = ("SIGINT", "SIGHUP", "SIGQUIT")
_WITNESS_S = 0.1  # a signal for a group reaches all of its processes within this


def ignored() -> List[str]:
    """As under nohup, or in the background of a script."""
    return [name for name in NAMES if signal.getsignal(getattr(signal, name)) == signal.SIG_IGN]


def ignore(names: List[str]) -> None:
    for name in names:
        signal.signal(getattr(signal, name), signal.SIG_IGN)


class Inbox:
    """What the user's side tells a run."""

    def __init__(self) -> None:
        self.signals: Deque[str] = collections.deque()
        self.ignored = ignored()  # the program inherits these, though it may then set handlers
        self.is_open = True  # until the program has ended
        self.is_cut_off = False  # the link is lost


class Witness:
    """Tells a signal for our whole process group, such as Ctrl-C, from one for us alone.

    It is an idle process in that group, which any of the signals ends. A remote run has none.
    """

    def __init__(self, is_local: bool) -> None:
        self._process = self._start() if is_local and os.name == "posix" else None

    @staticmethod
    def _start() -> "subprocess.Popen[bytes]":
        nowhere = subprocess.DEVNULL
        command = ["/bin/sh", "-c", "ulimit -c 0; read line"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere)

    def take(self, inbox: Inbox) -> List[Tuple[str, bool]]:
        """The signals that have come, each with whether it was for the group."""
        if not inbox.signals:
            return []
        was_ended = self._process and self._was_ended(self._process)
        names = [inbox.signals.popleft() for _ in range(len(inbox.signals))]
        return [(name, bool(was_ended) if self._process else name in _FROM_A_TERMINAL) for name in names]

    def _was_ended(self, process: "subprocess.Popen[bytes]") -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_WITNESS_S)
        if process.returncode is None:
            return False
        self.dismiss()
        self._process = self._start()
        return True

    def dismiss(self) -> None:
        if self._process:
            self._process.communicate()


def send(name: str, pid: int, is_for_group: bool, is_local: bool) -> None:
    """A program in our own group has had what was sent to that group."""
    if os.name != "posix":
        return  # the console gives Ctrl-C to all that run in it
    with contextlib.suppress(OSError):
        group = os.getpgid(pid)
        if group != os.getpgrp() and is_for_group:
            os.killpg(group, getattr(signal, name))
        elif not (is_for_group and is_local):
            os.kill(pid, getattr(signal, name))
