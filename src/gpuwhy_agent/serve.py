"""Answer one request from the host, over standard input and output.

The host sends a line of JSON, and then single bytes. The agent sends frames: a kind, a length and data.
"""

import contextlib
import json
import os
import select
import signal
import struct
import threading
import time
from typing import Any, Dict

from gpuwhy_agent import AgentError, collect, doctor, runs, supervise

HEADER = struct.Struct(">cI")
OUT, ERR, SAY, SIZE, DATA, RESULT, FAILURE = b"O", b"E", b"S", b"Z", b"D", b"R", b"F"
ALIVE, INTERRUPT, RECEIVED = b".", b"!", b"+"
SILENCE_S = 30.0  # the host sends ALIVE every second, so this long without it is a lost link


class _Link:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.interrupted, self.answered = threading.Event(), threading.Event()
        self.is_lost = self.was_received = False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            while select.select([0], [], [], SILENCE_S)[0]:
                data = os.read(0, 4096)
                if INTERRUPT in data:
                    self.interrupted.set()
                self.was_received = RECEIVED in data
                if self.was_received or not data:
                    break
        self.is_lost = True
        self.interrupted.set()
        self.answered.set()

    def send(self, kind: bytes, data: bytes) -> None:
        frame = memoryview(HEADER.pack(kind, len(data)) + data)
        with self._lock, contextlib.suppress(OSError):
            while frame and not self.is_lost:
                if select.select([], [1], [], 1)[1]:  # a dead link must not block us
                    frame = frame[os.write(1, frame[: select.PIPE_BUF]) :]

    def tell(self, kind: bytes, value: Any) -> None:
        self.send(kind, json.dumps(value).encode())


def _hand_over(link: _Link, folder: str) -> None:
    """The run stays on the target until the host says that it has stored it."""
    path = collect.packed(folder)
    link.tell(SIZE, os.path.getsize(path))
    with open(path, "rb") as file:
        for data in iter(lambda: file.read(1 << 18), b""):
            link.send(DATA, data)
    link.tell(RESULT, runs.read_manifest(folder))
    link.answered.wait()
    if link.was_received:
        collect.discard(folder)


def finished_run(run_id: Any) -> str:
    """A run whose link was lost may still be writing its files."""
    folder = runs.find(run_id, running=False)
    deadline = time.monotonic() + SILENCE_S
    while runs.is_running(folder):
        if time.monotonic() > deadline:
            name = os.path.basename(folder)
            raise AgentError(f"Run {name} is still in progress. Wait, or end it with `gpuwhy stop {name}`.")
        time.sleep(0.1)
    return folder


def answer(request: Dict[str, Any]) -> Any:
    """The requests that return only a value."""
    if request["verb"] == "doctor":
        return doctor.examine()
    if request["verb"] == "plan":
        return supervise.commands(request["job"])
    folder = runs.find(request["id"], running=True)
    runs.signal_run(folder, request["verb"])
    return os.path.basename(folder)


def main(request: Dict[str, Any], archive: bytes) -> None:
    link = _Link()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: link.interrupted.set())
    try:
        if "job" in request:
            supervise.enter_place(request["job"])
        if request["verb"] == "run":
            console = supervise.Console(
                lambda data: link.send(OUT, data),
                lambda data: link.send(ERR, data),
                lambda text: link.tell(SAY, text),
                request["is_terminal"],
                False,
                link.interrupted,
                request["is_merged"],
            )
            _hand_over(link, supervise.record(request["job"], archive, console))
        elif request["verb"] == "fetch":
            _hand_over(link, finished_run(request["id"]))
        else:
            link.tell(RESULT, answer(request))
    except AgentError as error:
        link.tell(FAILURE, str(error))
    except OSError as error:
        link.tell(FAILURE, f"{error}. {runs.what_is_kept(request)}".strip())
