"""Every reader, in the order in which they are tried."""

import importlib
from collections.abc import Iterator
from typing import cast

from gpuwhy.readers.plumbing.database import MAGIC as SQLITE
from gpuwhy.readers.plumbing.protocol import Reader

ZIP, ANY = b"PK", b""
# A module is imported only for a file that begins so, and that no earlier reader has recognised.
_READERS = {
    "own.saved": ZIP,
    "own.recording": ZIP,
    "nsys.export": SQLITE,
    "nvprof.profile": SQLITE,
    "nsys.report": ANY,
    "nsys.columnar": b"\xff",
    "ncu.report": b"NVR",
    "others": ANY,
    "chrome.onnx_runtime": ANY,
    "chrome.pytorch": ANY,
    "text.trtexec_json": ANY,
    "foreign": ANY,
    "text.paste": ANY,  # last, since a profiler's tables can stand among any other text
}
_NO_CAPTURES = ("others", "foreign", "text.paste")


def readers_for(head: bytes) -> Iterator[tuple[Reader, bool]]:
    """Those that may recognise a file which begins so. Each comes with whether its files are surely a profiler's."""
    for name, beginning in _READERS.items():
        if head.startswith(beginning):
            yield cast(Reader, importlib.import_module(f"{__package__}.{name}")), name not in _NO_CAPTURES
