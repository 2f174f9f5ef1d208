"""Mask the secrets in a source file's literals and comments. Its code and its line numbers stay as they are."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from typing import Any, NamedTuple

from pygments.lexer import Lexer
from pygments.token import Comment, String, is_token_subtype

from gpuwhy.store import secrets

_COMMENT_START = re.compile(r"\s*(?:/[/*]+|[#%!]+)\s*")
_STRING_SIGNS = "\"'\\"


class _Prose(NamedTuple):
    """One line's part of a literal or a comment."""

    line: int
    column: int
    text: str
    is_comment: bool
    is_private_key: bool

    def columns(self) -> list[int]:
        """Those that can be masked and leave the syntax whole."""
        sign = _COMMENT_START.match(self.text) if self.is_comment else None
        start = sign.end() if sign else 0
        end = len(self.text.removesuffix("*/") if self.is_comment else self.text)
        return [self.column + at for at in range(start, end) if self.text[at] not in _STRING_SIGNS]


def _kind(token: Any) -> Any:
    is_prefix = token is String.Affix
    return next((each for each in (String, Comment) if is_token_subtype(token, each) and not is_prefix), None)


def _prose(text: str, lexer: Lexer) -> Iterator[_Prose]:
    line, column = 1, 0
    for kind, run in itertools.groupby(
        lexer.get_tokens_unprocessed(text + "\n"), lambda each: _kind(each[1])
    ):
        whole = "".join(value for _, _, value in run)
        is_key = kind is not None and secrets.has_private_key(whole)
        for number, part in enumerate(whole.split("\n")):
            if number:
                line, column = line + 1, 0
            if part and kind is not None:
                yield _Prose(line, column, part, kind is Comment, is_key)
            column += len(part)


def masked_code(text: str, lexer: Lexer, lines: Container[int], names: Collection[str]) -> list[str]:
    """Its lines, of which only those with these numbers are masked. `names` are of what the file defines."""
    rows, by_line = text.split("\n"), defaultdict(list)
    for each in _prose(text, lexer):
        if each.line in lines:
            by_line[each.line].append(each)
    for line, parts in by_line.items():
        found = secrets.found_in(rows[line - 1], names)
        hidden = {at for each in parts for at in each.columns() if at in found or each.is_private_key}
        rows[line - 1] = secrets.without(rows[line - 1], hidden)
    return rows
