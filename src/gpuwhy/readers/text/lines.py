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
    """Zeros do not count, since a log that lost power can hold a run of them."""
    sample = head[:4096].replace(b"\0", b"")
    return 50 * len(re.findall(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]", sample)) < len(sample)


def decoded(raw: bytes) -> str:
    import ftfy  # slow to import, and large captures are not text

    return cleaned(ftfy.guess_bytes(raw)[0])


def cleaned(text: str) -> str:
    """Less what terminals, mail and web pages add."""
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


def ends_within_a_line(tail: bytes) -> bool:
    """Tools end each line that they print. Only a paste's closing fence may go without."""
    return bool(tail.splitlines(keepends=True)[-1].strip(b"`~ \t")) and not tail.endswith((b"\n", b"\r"))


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
