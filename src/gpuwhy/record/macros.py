"""Find the words that keep a function from having a range: some keywords, and the macros that stand for them."""

import re
from collections import defaultdict
from collections.abc import Iterable

_KEYWORDS = (b"__global__", b"__device__", b"constexpr", b"consteval", b"naked", b"namespace")
_DEFINITION = re.compile(rb"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\r?\n)*.*)", re.MULTILINE)
_OF_OTHER_LIBRARIES = re.compile(rb"CONSTEXPR|CONSTEVAL|(?:^|_)(?:DEVICE|GLOBAL|KERNEL)(?:_FUNC|_INLINE)?$")


class Barred:
    def __init__(self, sources: Iterable[bytes]) -> None:
        used_by = defaultdict(set)
        for source in sources:
            for name, text in _DEFINITION.findall(source):
                if b"{" not in text:  # otherwise it holds whole definitions
                    for word in re.findall(rb"\w+", text):
                        used_by[word].add(name)
        self._words, pending = set(_KEYWORDS), list(_KEYWORDS)
        while pending:
            found = used_by[pending.pop()] - self._words
            self._words |= found
            pending += found

    def is_in(self, head: bytes) -> bool:
        return any(
            word in self._words or _OF_OTHER_LIBRARIES.search(word) for word in re.findall(rb"\w+", head)
        )
