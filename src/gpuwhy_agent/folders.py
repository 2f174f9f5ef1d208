"""Folders that only their owner can read."""

import contextlib
import errno
import os
import stat
from typing import Callable

OWNER_ONLY = 0o700


def private(folder: str, is_ours: Callable[[str], bool]) -> str:
    """The folder, made or closed to others if need be. One that is not ours is left alone, and gets ours inside."""
    os.makedirs(folder, OWNER_ONLY, exist_ok=True)
    if os.name != "posix":
        return folder
    status = os.stat(folder)
    is_open = bool(status.st_mode & (stat.S_IRWXG | stat.S_IRWXO))
    if status.st_uid == os.getuid() and not is_open:
        return folder
    if status.st_uid != os.getuid() or not is_ours(folder):
        folder = os.path.join(folder, f"gpuwhy-{os.getuid()}")
        os.makedirs(folder, OWNER_ONLY, exist_ok=True)
        if os.path.islink(folder) or os.stat(folder).st_uid != os.getuid():
            raise PermissionError(errno.EPERM, f"{folder} belongs to another user")
    # Some file systems keep no permissions, and refuse to change them.
    with contextlib.suppress(OSError):
        os.chmod(folder, OWNER_ONLY)
    return folder
