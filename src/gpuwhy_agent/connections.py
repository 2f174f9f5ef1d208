"""Whether a process has accepted a TCP connection, as Linux's /proc shows it."""

import contextlib
import os
from typing import Set

from gpuwhy_agent import tools

_LISTENING = "0A"


def _sockets(pid: int) -> Set[str]:
    folder, found = f"/proc/{pid}/fd/", set()
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):
                target = os.readlink(folder + name)
                if target.startswith("socket:["):
                    found.add(target[len("socket:[") : -1])
    return found


def has_accepted(pid: int) -> bool:
    """A connection has the port of the socket that accepted it, and stays listed for a minute after it closes."""
    inodes = _sockets(pid)
    if not inodes:
        return False
    listening, connected = set(), set()
    for table in ("tcp", "tcp6"):
        for line in tools.text_of(f"/proc/{pid}/net/{table}").splitlines()[1:]:
            words = line.split()
            if len(words) > 9:
                port = words[1].rpartition(":")[2]
                if words[3] != _LISTENING:
                    connected.add(port)
                elif words[9] in inodes:
                    listening.add(port)
    return bool(listening & connected)
