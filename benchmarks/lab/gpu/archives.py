"""Small zips of whole cases. Each is complete after every case, so a command that is cut off loses only one."""

import io
import time
import zipfile
from pathlib import Path

MIB = 1 << 20
MAX_ARCHIVE_BYTES, MAX_TOTAL_BYTES, MAX_ARCHIVES = 15 * MIB, 60 * MIB, 6


class TooLargeError(Exception):
    """These files do not fit even an empty archive."""


class OutOfRoomError(Exception):
    pass


def _with_files(archive: bytes, files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(archive), "a", zipfile.ZIP_DEFLATED) as opened:
        for name, content in files.items():
            opened.writestr(name, content)
    return buffer.getvalue()


class Archives:
    def __init__(self, folder: Path) -> None:
        self._folder, self._stem = folder, time.strftime("lab-%Y%m%d-%H%M%S", time.gmtime())
        self._full_sizes: list[int] = []
        self._last = b""

    def add(self, files: dict[str, bytes]) -> None:
        full_sizes, content = self._full_sizes, _with_files(self._last, files)
        if len(content) > MAX_ARCHIVE_BYTES:
            full_sizes, content = [*full_sizes, len(self._last)], _with_files(b"", files)
        if len(content) > MAX_ARCHIVE_BYTES:
            raise TooLargeError(f"its files take {len(content) / MIB:.0f} MiB, more than an archive holds")
        if len(full_sizes) >= MAX_ARCHIVES or sum(full_sizes) + len(content) > MAX_TOTAL_BYTES:
            raise OutOfRoomError
        path = self._folder / f"{self._stem}-{len(full_sizes) + 1}.zip"
        (partial := path.with_suffix(".part")).write_bytes(content)
        partial.replace(path)
        self._full_sizes, self._last = full_sizes, content
