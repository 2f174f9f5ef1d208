"""Mask what looks like a secret, by the patterns of detect-secrets. It is slow to import, so import this late.

Only its patterns are used, and not its scans, which can send what they find to the vendor to verify it.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins import keyword
from detect_secrets.plugins.base import BasePlugin, RegexBasedDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.ip_public import IPPublicDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector

from gpuwhy_agent.commands import MASK

Span = tuple[int, int]
MAX_LINE = 2000  # some patterns take quadratic time, so a longer line counts as one secret
_RANDOM_BITS = 3.5  # for each character. The library's own limit misses half of all 32-character keys.
_BASE64, _HEX = Base64HighEntropyString(), HexHighEntropyString()
_WORDS = re.compile(
    r"[A-Za-z][a-z]{0,14}+(?:[A-Z]{1,5}+[a-z]{2,14}+)*+\d{0,3}"
)  # as in cudaStreamSynchronize
_TO_END_OF_WORD = re.compile(r"[^\s\"'`]*")
# The library knows such names as "password" and "api_key", but not the usual one of a model hub's.
_KEYWORD = re.compile(
    rf"(?i){keyword.DENYLIST_REGEX}|(?:token|credentials?|passphrase|authorization|access_key)\b"
)


@cache
def _formats() -> list[re.Pattern[str]]:
    """Of the tokens of known services, and of a URL with a password."""
    kinds: Collection[type[BasePlugin]] = get_mapping_from_secret_type_to_class().values()
    detectors = [each() for each in kinds if each is not IPPublicDetector]
    return [
        pattern for each in detectors if isinstance(each, RegexBasedDetector) for pattern in each.denylist
    ]


def _covered(spans: Iterable[Span]) -> set[int]:
    return {at for span in spans for at in range(*span)}


def _known_formats(line: str, formats: Iterable[re.Pattern[str]]) -> Iterator[Span]:
    """Some patterns match only the start of a token."""
    for found in (found for pattern in formats for found in pattern.finditer(line)):
        rest = _TO_END_OF_WORD.match(line, found.end())
        yield found.start(), rest.end() if rest else found.end()


def _after_keyword(line: str) -> Iterator[Span]:
    """A type, a call or a default can stand between a name and its value, so all that follows counts."""
    if found := _KEYWORD.search(line):
        yield found.end(), len(line)
        for compared in keyword.PRECEDED_BY_EQUAL_COMPARISON_SIGNS_QUOTES_REQUIRED_REGEX.finditer(line):
            yield compared.span()


def _is_random(word: str, names: Collection[str]) -> bool:
    parts = [each for each in re.findall(r"[A-Za-z0-9]{16,}", word) if not _WORDS.fullmatch(each)]
    digits = re.findall(r"[0-9a-fA-F]{16,}", word.replace("-", ""))
    return word not in names and (
        _BASE64.calculate_shannon_entropy(word) > _BASE64.entropy_limit
        or any(_BASE64.calculate_shannon_entropy(each) > _RANDOM_BITS for each in parts)
        or any(_HEX.calculate_shannon_entropy(each) > _HEX.entropy_limit for each in digits)
    )


def found_in(line: str, names: Collection[str] = ()) -> set[int]:
    """The positions of the characters that may be of a secret. `names` are known to be none."""
    if len(line) > MAX_LINE:
        return set(range(len(line)))
    words = re.finditer(r"[\w+/-]{16,}=*", line)
    random = [word.span() for word in words if _is_random(word[0], names)]
    return _covered([*_known_formats(line, _formats()), *_after_keyword(line), *random])


def has_private_key(text: str) -> bool:
    return any(pattern.search(text) for pattern in PrivateKeyDetector.denylist)


def without(text: str, positions: Collection[int]) -> str:
    """Each run of these characters becomes one mask."""
    return "".join(
        each if at not in positions else "" if at - 1 in positions else MASK for at, each in enumerate(text)
    )


def masked_text(text: str) -> str:
    return without(text, found_in(text))


def masked_names(names: Sequence[str]) -> list[str]:
    """The names of layers and modules look random, so only known formats count."""
    every = "\n".join(name[:MAX_LINE] for name in names)
    formats = [each for each in _formats() if each.search(every)]
    spans = (_covered(_known_formats(name[:MAX_LINE], formats)) for name in names)
    return [without(name, found) if found else name for name, found in zip(names, spans, strict=True)]
