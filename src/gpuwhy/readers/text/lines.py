"""Text as clean lines, and an account of those that could not be read."""

import re
from collections.abc import Iterable

from gpuwhy.model.trace import Notice
from gpuwhy.model.units import clipped, counted

MAX_BYTES = 2 << 30
MAX_LINES = 10_000_000
MAX_LINE = 1 << 20
SHOWN = 3
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_QUOTED = re.compile(r"^(?: {0,8}>)+ ?", re.MULTILINE)
_LOOK_ALIKES = {
    "“": '"',
    "”": '"',
    "„": '"',
    "\u2013": "-",
    "\u2014": "-",
    "\u2212": "-",
    "\u200b": "",
    "\ufeff": "",
}
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": " ", "&amp;": "&"}


class UnusableTextError(Exception):
    """The message follows the file's name."""


def is_text(head: bytes) -> bool:
    """A log that lost power can hold a run of zeros."""
    sample = head[:4096]
    controls = len(re.findall(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]|\0+", sample))
    return 50 * controls < len(sample) or _wide_encoding(head) is not None


def _wide_encoding(raw: bytes) -> str | None:
    """UTF-16 without its byte order mark."""
    for encoding, high, low in (
        ("utf-16-le", raw[1:200:2], raw[:200:2]),
        ("utf-16-be", raw[:200:2], raw[1:200:2]),
    ):
        if high.count(0) > 0.8 * len(high) and 0 not in low:
            return encoding
    return None


def decoded(raw: bytes) -> str:
    try:
        text = raw.decode(_wide_encoding(raw) or "utf-8")
    except UnicodeDecodeError:
        lenient = raw.decode(_wide_encoding(raw) or "utf-8", "replace")
        text = lenient if _wide_encoding(raw) or "…" in lenient else raw.decode("cp1252", "replace")
    text = text.replace("\0", "") if "\0" in text else text
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = _COLOUR.sub("", text) if "\x1b" in text else text
    text = _QUOTED.sub("", text) if ">" in text else text
    for old, new in (
        *(() if text.isascii() else _LOOK_ALIKES.items()),
        *(_ENTITIES.items() if "&" in text else ()),
    ):
        text = text.replace(old, new)
    # Between digits a fixed space may group them. Anywhere else it is a space.
    return (
        text
        if text.isascii()
        else re.sub(r"(?<!\d)[\xa0\u2009\u202f]|[\xa0\u2009\u202f](?!\d{3})", " ", text)
    )


def unread(lines: Iterable[tuple[int, str]], count: int | None = None) -> list[Notice]:
    """`count` is for when only the first lines are given."""
    ordered = sorted(set(lines))
    if not ordered:
        return []
    shown = "; ".join(
        f"line {number}: {clipped(' '.join(text[:400].split()), 70)!r}" for number, text in ordered[:SHOWN]
    )
    count = count or len(ordered)
    return [
        Notice("unread-lines", f"Could not read {counted(count, 'line')} ({shown}{'; …' * (count > SHOWN)}).")
    ]
