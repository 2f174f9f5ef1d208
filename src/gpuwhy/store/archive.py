"""Zip files from elsewhere, and the limit on what any file may unpack to."""

import zipfile

from gpuwhy.model.errors import MalformedError

# Real captures shrink by 5 to 50 times. Far more than that, on a large scale, is a bomb.
MAX_RATIO = 500
RATIO_APPLIES_FROM_BYTES = 64 << 20
_ZIP_HEADER_BYTES = 30


def first_member_is(head: bytes, name: str) -> bool:
    return head.startswith(b"PK\x03\x04") and head.startswith(name.encode(), _ZIP_HEADER_BYTES)


def checked_entry(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    entry = archive.getinfo(name)
    if entry.file_size > max(entry.compress_size * MAX_RATIO, RATIO_APPLIES_FROM_BYTES):
        raise MalformedError(
            f"{name} in it unpacks to {entry.file_size:,} bytes, over the limit for its size"
        )
    return entry


def member(archive: zipfile.ZipFile, name: str) -> bytes:
    return archive.read(checked_entry(archive, name))
