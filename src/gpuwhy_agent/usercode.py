"""Tell the user's files from libraries, and compile them with ranges."""

import os
import re
import sys
from types import CodeType, ModuleType
from typing import Dict, List, Optional, Set, Tuple

from gpuwhy_agent import rewrite
from gpuwhy_agent.tracker import TRACKER

MAX_FILE_BYTES = 1 << 20
Key = Tuple[str, str, int]

ORIGINALS: Dict[Key, CodeType] = {}
LABELS: Dict[str, str] = {}  # of the user's files, by the name that their code has
_INSTALLED = re.compile(r"[\\/](site-packages|dist-packages|gpuwhy_agent|src[\\/]gpuwhy)[\\/]")


def key_of(code: CodeType) -> Key:
    return code.co_filename, code.co_name, code.co_firstlineno


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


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


def compiled(text: str, filename: str, label: str) -> Optional[CodeType]:
    """The instrumented code, or None to let Python compile the file, and report its errors, as usual."""
    try:
        original = compile(text, filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    LABELS[filename] = label
    if TRACKER.log:
        TRACKER.log.note("S", label, text)
    try:
        if len(text) > MAX_FILE_BYTES:
            raise ValueError("it is over 1 MiB")
        code = rewrite.instrumented(text, filename, label)
    except (SyntaxError, ValueError, RecursionError) as error:  # such as Python's limit of 20 nested blocks
        if TRACKER.log:
            TRACKER.log.note("W", f"{label} ran without ranges: {error}.")
        return None
    ORIGINALS.update((key_of(each), each) for each in rewrite.functions_in(original))
    return code


def compiled_file(filename: str, roots: List[str]) -> Optional[CodeType]:
    label = label_of(filename, roots)
    if label is None or not os.path.isfile(filename):
        return None
    import tokenize

    try:
        with tokenize.open(filename) as file:
            text = file.read()
    except (OSError, SyntaxError, UnicodeError):
        return None
    return compiled(text, filename, label)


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
    if labels and TRACKER.log:
        named = ", ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")
        TRACKER.log.note(
            "W", f"{named} ran without ranges, because another loader, such as pytest's, compiled that code."
        )
