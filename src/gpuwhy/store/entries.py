"""Files in the cache, named by content. Each is written whole, checked when read, and dropped when old."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import xxhash

from gpuwhy.files import OWNER_ONLY, cache_folder
from gpuwhy.model.errors import GpuwhyError

DEFAULT_LIMIT_GB = 20
CACHED_FROM_BYTES = 1 << 20  # a smaller capture is read again in a moment
STALE_S = 24 * 3600
SETTLED_NS = 2 * 10**9  # a file's times can be this coarse, so a newer one may change again unseen
SEAL_BYTES = 16
PART_BYTES = 32 << 20
READERS = 4
_ENTRIES = ("nsys-*.sqlite", "*.entry")


def limit_bytes() -> int:
    given = os.environ.get("GPUWHY_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return max(round(float(given) * 1e9), 0)
    except (ValueError, OverflowError) as error:
        raise GpuwhyError(
            f"GPUWHY_CACHE_GB is {given!r}. Set it to a number of gigabytes, or unset it."
        ) from error


def _new_digest() -> Any:
    """An entry ends in the digest of all that comes before."""
    return xxhash.xxh3_128()


def _digest(file: IO[bytes], size: int) -> Any:
    digest, buffer = _new_digest(), memoryview(bytearray(1 << 20))
    while size > 0 and (count := file.readinto(buffer[:size])):  # type: ignore[attr-defined]
        digest.update(buffer[:count])
        size -= count
    return digest


def seal_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return bytes(_digest(file, path.stat().st_size).digest())


@cache
def _code_version() -> str:
    """What an older or an edited gpuwhy worked out does not count."""
    found = []
    for folder, folders, names in os.walk(Path(__file__).parents[1]):
        folders[:] = set(folders) - {"__pycache__"}
        for name in (each for each in names if each.endswith(".py")):
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116  (pathlib takes three times as long)
            found.append((name, status.st_size, status.st_mtime_ns))
    return xxhash.xxh3_64_hexdigest(repr(sorted(found)).encode())


def entry(*parts: object) -> Path:
    return cache_folder() / f"{xxhash.xxh3_128_hexdigest(repr((_code_version(), parts)).encode())}.entry"


def is_sound(path: Path) -> bool:
    """Whether the entry is there, and as it was written. That counts as a use of it."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size - SEAL_BYTES
            sound = size >= 0 and _digest(file, size).digest() == file.read()
        os.utime(path) if sound else path.unlink()
    except OSError:
        return False
    return sound


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()[:-SEAL_BYTES] if is_sound(path) else None
    except OSError:
        return None


def write(path: Path, content: bytes | memoryview) -> None:
    """A cache that cannot be written, as on a full disk, is only a slower one."""
    partial, digest = path.with_name(f"{os.getpid()}-{os.urandom(4).hex()}.part"), _new_digest()
    digest.update(content)
    with suppress(OSError):
        try:
            partial.touch(OWNER_ONLY, exist_ok=False)
            with partial.open("wb") as file:
                file.write(content)
                file.write(digest.digest())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def has_room(size: int) -> bool:
    return size <= limit_bytes() // 2 and size < shutil.disk_usage(cache_folder()).free // 2


def trim(keep: Path | None = None) -> None:
    """Drop the least recently used entries, and what killed processes left behind."""
    folder, found = cache_folder(), []
    for path in (each for pattern in (*_ENTRIES, "scratch-*", "*.part") for each in folder.glob(pattern)):
        with suppress(OSError):  # another process may be trimming too
            status = path.stat()
            if any(map(path.match, _ENTRIES)):
                found.append((status.st_mtime, max(status.st_size, 4096), path))
            elif time.time() - status.st_mtime > STALE_S:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    held, limit = 0, limit_bytes()
    for _, size, path in sorted(found, reverse=True):
        if (held := held + size) > limit and path != keep:
            with suppress(OSError):
                path.unlink()


def _identity(path: Path) -> Path:
    status = path.stat()
    return entry(
        "identity", status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


def _digest_of_parts(path: Path, size: int) -> str:
    """Reading takes longer than digesting, so the parts are read side by side."""

    def of_part(offset: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return bytes(_digest(file, min(PART_BYTES, size - offset)).digest())

    with ThreadPoolExecutor(READERS) as pool:
        return xxhash.xxh3_128_hexdigest(b"".join(pool.map(of_part, range(0, size, PART_BYTES))))


def content_key(path: Path) -> str:
    """A digest of the file's bytes. It is remembered while the file stays as it is."""
    note = _identity(path)
    if known := read(note):
        return known.decode()
    status = path.stat()
    is_settled = time.time_ns() - status.st_ctime_ns > SETTLED_NS
    key = _digest_of_parts(path, status.st_size)
    if is_settled and _identity(path) == note and limit_bytes():
        write(note, key.encode())
    return key
