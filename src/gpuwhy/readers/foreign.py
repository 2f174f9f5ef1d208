"""Files that people take for captures. Each is refused as what it is, and never read as another format."""

import re

from gpuwhy.model.errors import CaptureError, ForeignFileError, OtherFormatError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.chrome import events
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.readers.text.paste import WHAT_IS_READ

_KNOWN = (
    (
        rb"\s*(<\?xml[^>]*>\s*)?<session",
        "a Visual Profiler session (XML), not a capture. Open the file that nvprof -o wrote.",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer, not the capture itself. Run `git lfs pull`."),
    (
        rb"PK\x03\x04|.{257}ustar|7z\xbc\xaf|BZh|\xfd7zXZ",
        "an archive that is not opened here. Unpack it, and open the capture inside.",
    ),
    (rb"\s*<(?i:!doctype html|html)", "a web page, not a capture. If you downloaded it, fetch the raw file."),
    (rb"SQLite format 3\0", f"an SQLite database, but not from a profiler. {WHAT_IS_READ}"),
)


def _known(head: bytes) -> str | None:
    return next((text for pattern, text in _KNOWN if re.match(pattern, head, re.DOTALL)), None)


def recognises(file: CaptureFile) -> bool:
    return _known(file.head) is not None or events.is_json(file.head)


def read(file: CaptureFile) -> Trace:
    if known := _known(file.head):
        raise (CaptureError if file.head.startswith(b"version") else ForeignFileError)(
            f"{file.name} is {known}"
        )
    if not events.is_trace(file.head):
        raise OtherFormatError(f"{file.name} is JSON without traceEvents, so not a trace. {WHAT_IS_READ}")
    with file.stream() as stream:
        events.check(stream)  # damage may be why nothing says who wrote it
    raise OtherFormatError(
        f"{file.name} is a Chrome trace with no PyTorch profiler events. Open it in Perfetto. {WHAT_IS_READ}"
    )
