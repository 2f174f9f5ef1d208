"""One process's log of ranges, counts and sources.

Each line is a JSON array. The file is mapped into memory, so a line costs no system call and survives
a crash. It grows by blocks of zeros, which a reader drops.

    ["B", thread, ns, name]  a range begins      ["N", name, text]   the text of a name's number
    ["E", thread, ns]        the innermost ends  ["T", thread, text] a thread's name
    ["C", text, calls]       folded calls so far ["O", ns]           our own cost so far
    ["S", label, text]       a source file       ["W", text]         a warning
"""

import json
import mmap
import os
import threading
import time
from typing import Any, Dict, Optional

BLOCK_BYTES = 1 << 18


class HostLog:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, f"host-{os.getpid()}-{int(time.time() * 1e6)}.log")
        self._block: Optional[mmap.mmap] = None
        self._lock, self._is_broken = threading.RLock(), False
        self._names: Dict[str, int] = {}
        self._threads = threading.local()
        self._epoch_ns = int(time.time() * 1e9) - int(time.perf_counter() * 1e9)

    def _write(self, line: bytes) -> None:
        with self._lock:
            if self._is_broken:
                return
            if self._block is None or self._block.tell() + len(line) > len(self._block):
                size = (len(line) // BLOCK_BYTES + 1) * BLOCK_BYTES
                try:
                    with open(self._path, "a+b") as file:
                        file.write(bytes(size))
                        file.flush()
                        self._block = mmap.mmap(file.fileno(), size, offset=file.tell() - size)
                except (OSError, ValueError):  # a full disk, or a finished run, must not stop the program
                    self._is_broken = True
                    return
            self._block.write(line)

    def note(self, *fields: Any) -> None:
        self._write(json.dumps(fields).encode() + b"\n")

    def _thread(self) -> int:
        if not hasattr(self._threads, "id"):
            self._threads.id = getattr(threading, "get_native_id", threading.get_ident)() % 2**31
            self.note("T", self._threads.id, threading.current_thread().name)
        return self._threads.id

    def _now(self) -> int:
        return self._epoch_ns + int(time.perf_counter() * 1e9)

    def push(self, name: str) -> None:
        if name not in self._names:
            with self._lock:
                self.note("N", self._names.setdefault(name, len(self._names)), name)
        self._write(b'["B",%d,%d,%d]\n' % (self._thread(), self._now(), self._names[name]))

    def pop(self) -> None:
        self._write(b'["E",%d,%d]\n' % (self._thread(), self._now()))

    def close(self) -> None:
        with self._lock:
            self._is_broken = True
            if self._block is not None:
                self._block.close()
