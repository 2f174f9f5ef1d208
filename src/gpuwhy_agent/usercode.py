"""Tell the user's files from libraries, and read them."""

import linecache
import os
import re
import sys
import tokenize
from types import CodeType, ModuleType
from typing import Any, Dict, List, NamedTuple, Optional, Set

from gpuwhy_agent.tracker import TRACKER

MAX_FILE_BYTES = 1 << 20

LABELS: Dict[str, str] = {}  # of the user's files, by the name that their code has
_INSTALLED = re.compile(r"[\\/](site-packages|dist-packages|gpuwhy_agent|src[\\/]gpuwhy)[\\/]")


class Source(NamedTuple):
    filename: str
    label: str
    text: str


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def folder_of(script: str) -> str:
    return os.path.dirname(os.path.realpath(script))


def file_of(code: CodeType, space: Dict[str, Any]) -> str:
    """cloudpickle sends a function without the name of its file, but with its module's __file__."""
    return str(space.get("__file__")) if code.co_filename == "<dynamic-code>" else code.co_filename


def label_of(filename: str, roots: List[str]) -> Optional[str]:
    """The short name of a file of the user's, else None."""
    path = os.path.realpath(filename)
    system = [os.path.dirname(os.__file__), *(os.path.join(sys.prefix, each) for each in ("bin", "Scripts"))]
    if _INSTALLED.search(path) or any(_is_under(path, os.path.realpath(each)) for each in system):
        return None
    inside = [root for root in map(os.path.realpath, roots) if _is_under(path, root)]
    if not inside:
        return None
    # Two roots may each hold a file of one name, so only the first's are named without their folder.
    base = inside[0] if inside[0] == os.path.realpath(roots[0]) else os.path.dirname(inside[0])
    return os.path.relpath(path, base).replace(os.sep, "/")


def read(filename: str, roots: List[str], is_cell: bool = False) -> Optional[Source]:
    """None for anything but the user's code. A notebook's cell has no file."""
    if is_cell:
        label, text = os.path.basename(filename).strip("<>"), "".join(linecache.getlines(filename))
        return Source(filename, label if label.endswith(".py") else label + ".py", text) if text else None
    found = label_of(filename, roots)
    if found is None or not os.path.isfile(filename):
        return None
    try:
        with tokenize.open(filename) as file:
            return Source(filename, found, file.read())
    except (OSError, SyntaxError, UnicodeError):
        return None


def warn(text: str) -> None:
    if TRACKER.log:
        TRACKER.log.note("W", text)


def adopt(source: Source) -> bool:
    """Put a file on record as the user's, and say whether it can have ranges."""
    LABELS[source.filename] = source.label
    if TRACKER.log:
        TRACKER.log.note("S", source.label, source.text)
    if len(source.text) > MAX_FILE_BYTES:
        warn(f"{source.label} ran without ranges: it is over 1 MiB.")
    return len(source.text) <= MAX_FILE_BYTES


def note_unranged(roots: List[str], loaded_before_us: Set[str]) -> None:
    """Say which of the user's modules some other loader compiled, as pytest does with test files."""
    spaces = [
        vars(each)
        for name, each in list(sys.modules.items())
        if type(each) is ModuleType and name not in loaded_before_us
    ]
    files = [each.get("__file__") for each in spaces]
    others = (each for each in files if isinstance(each, str) and each.endswith(".py") and each not in LABELS)
    labels = sorted(
        {label_of(each, roots) or "" for each in others if os.path.isfile(each)} - {"", *LABELS.values()}
    )
    if labels:
        named = ", ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")
        warn(f"{named} ran without ranges, because another loader, such as pytest's, compiled that code.")
