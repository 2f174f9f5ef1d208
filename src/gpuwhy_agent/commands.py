"""What may be told of a command. Any value could be a secret, so only names are: of programs, scripts and options."""

import os
import re
from typing import Iterable, List, Sequence

MASK = "***"
MIN_VARIABLE_LENGTH = 6  # shorter values, such as 1 and true, are also ordinary words
_PATH = re.compile(r"(?:[A-Za-z]:(?=\\))?[^=:@?]*")  # not a URL, and not an assignment
_PROGRAM = re.compile(r"[\w.+-]+")
_SCRIPT = re.compile(r"\w[\w.+-]*\.(py|sh)")
_MODULE = re.compile(r"[A-Za-z_][\w.]*")
# Words joined as in --batch-size, --fp16 or --loadEngine. A random token that begins with dashes is not like this.
_LONG_OPTION = re.compile(r"--[a-z]{1,20}\d{0,2}(?:(?:[-_][a-z]|[A-Z][a-z])[a-z]{0,20}\d{0,2}){0,8}")
_SHORT_OPTION = re.compile(r"-[A-Za-z]")


def _file_name(word: str) -> str:
    return re.split(r"[\\/]", word)[-1] if _PATH.fullmatch(word) else ""


def program_name(word: str) -> str:
    return _file_name(word) if _PROGRAM.fullmatch(_file_name(word)) else MASK


def _argument(word: str) -> str:
    option = word.partition("=")[0]
    if word in ("-", "--") or _SHORT_OPTION.fullmatch(word) or _LONG_OPTION.fullmatch(word):
        return word
    if _LONG_OPTION.fullmatch(option):
        return f"{option}={MASK}"
    if _SHORT_OPTION.match(word):
        return word[:2] + MASK
    return _file_name(word) if _SCRIPT.fullmatch(_file_name(word)) else MASK


def without_values(command: Sequence[str]) -> List[str]:
    words = [*map(program_name, command[:1]), *map(_argument, command[1:])]
    # A later -m is the program's own option.
    at = next((at for at, word in enumerate(words) if at and not _SHORT_OPTION.fullmatch(word)), 0)
    if at and words[0].startswith("python") and words[at - 1] == "-m" and _MODULE.fullmatch(command[at]):
        words[at] = command[at]
    return words


def values_of(command: Sequence[str]) -> List[str]:
    """What `without_values` leaves out."""
    pairs = [(word, kept) for word, kept in zip(command, without_values(command)) if kept.endswith(MASK)]
    return [each for word, kept in pairs for each in (word, word[len(kept) - len(MASK) :])]


def values_in_environment() -> List[str]:
    return [
        each for each in os.environ.values() if len(each) >= MIN_VARIABLE_LENGTH and not os.path.exists(each)
    ]


def masked(text: str, values: Iterable[str]) -> str:
    """The text without these values, however it spaces their words."""
    for value in sorted(filter(str.strip, set(values)), key=len, reverse=True):
        words = r"\s+".join(map(re.escape, value.split()))
        text = re.sub(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])", MASK, text)
    return text
