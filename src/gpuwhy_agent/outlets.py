"""Carry the program's output to the user, apart from the profiler's own chatter."""

import os
import select
import shutil
import struct
import subprocess
import threading
import time
from typing import Callable, Optional

LAST_READS = 256  # more than a pipe or a terminal holds, but a bound for a writer that never pauses


class Outlet:
    """The program opens `path` and writes to it. `kind` is terminal, pipe, or a file that outlives us."""

    def __init__(self, path: str, kind: str, deliver: Callable[[bytes], None]) -> None:
        self.path, self._deliver, self._is_closing = path, deliver, False
        if kind == "terminal":
            import fcntl
            import termios
            import tty

            self._read, self._held = os.openpty()
            tty.setraw(self._held)
            columns, lines = shutil.get_terminal_size()
            fcntl.ioctl(self._held, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
            self.path = os.ttyname(self._held)
        else:
            if kind == "pipe":
                os.mkfifo(path, 0o600)
            self._read = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
            self._held = os.open(path, os.O_WRONLY)  # so that the end of one writer is not the end of all
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._thread.start()

    def _pump(self) -> None:
        while not self._is_closing:
            if self._pass_on(0.05) == b"":
                time.sleep(0.05)  # the end of a file that may yet grow
        for _ in range(LAST_READS):
            if not self._pass_on(0):
                break

    def _pass_on(self, timeout_s: float) -> Optional[bytes]:
        data = os.read(self._read, 1 << 16) if select.select([self._read], [], [], timeout_s)[0] else None
        if data:
            self._deliver(data)
        return data

    def close(self, heir: Optional[int] = None) -> None:
        """`heir` is a file that takes whatever is still written, so that no writer meets a broken pipe."""
        self._is_closing = True
        self._thread.join()
        if heir is not None:
            os.set_blocking(self._read, True)
            subprocess.Popen(
                ["cat"], stdin=self._read, stdout=heir, stderr=subprocess.DEVNULL, start_new_session=True
            )
        os.close(self._read)
        os.close(self._held)
