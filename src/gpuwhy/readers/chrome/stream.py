"""Decode the event array of a trace in JSON a piece at a time, so that memory stays small."""

import re
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from gpuwhy.model.errors import MalformedError

PIECE_BYTES = 4 << 20
MAX_VALUE_BYTES = 256 << 20  # of one event, or of the fields around the array
MAX_CUTS = 12
MAX_TAIL_BYTES = 1 << 20

_ARRAY = re.compile(rb'"traceEvents"\s*:\s*\[')
_ANY_BOUNDARY = re.compile(rb"\}\s*,\s*(?=\{)")
_LIKELY_BOUNDARY = re.compile(rb'\}\s*,\s*(?=\{\s*"(?:ph|name|args|cat)")')
_CONTROL_TO_SPACE = bytes.maketrans(bytes(range(32)), b" " * 32)
_ESCAPE = re.compile(rb'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_STRING_OR_NON_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+")|-?\b(?:inf|nan|NaN|Infinity|N/A)\b')


def _repaired(text: bytes) -> bytes:
    """Kineto writes JSON by hand: raw control characters, bad UTF-8, Windows paths, inf and nan."""
    text = text.decode(errors="replace").encode().translate(_CONTROL_TO_SPACE)
    text = _ESCAPE.sub(lambda match: match[1] or b"\\\\", text)
    return _STRING_OR_NON_NUMBER.sub(lambda match: match[1] or b"null", text)


def _decode(text: bytes, kind: Any) -> Any:
    """The decoded value, or None if this is not JSON."""
    for repair in (bytes, _repaired):
        try:
            return msgspec.json.decode(repair(text), type=kind, strict=False)
        except msgspec.ValidationError as error:
            raise MalformedError(f"a value has the wrong type ({error})") from error
        except RecursionError as error:
            raise MalformedError("its JSON is nested too deeply") from error
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    return None


class EventStream:
    """Yields lists of events. Once they are exhausted, `documents` holds the fields around them."""

    def __init__(self, first: bytes, file: IO[bytes], event_type: Any, document_type: Any) -> None:
        self._file, self._events, self._document = file, list[event_type], document_type
        self._first = first  # what has been read of the file already
        self.documents: list[Any] = []
        self.may_be_cut = self.is_cut = False

    def _more(self, held: bytes) -> bytes:
        if len(held) > MAX_VALUE_BYTES:
            raise MalformedError(f"its JSON is invalid, or has a value over {MAX_VALUE_BYTES >> 20} MiB")
        return self._file.read(max(PIECE_BYTES, len(held)))

    def __iter__(self) -> Iterator[list[Any]]:
        held = (self._first or self._more(b"")).lstrip()
        closing = b""
        if held.startswith(b"["):
            held, closing = held[1:], b"}"
        else:
            while not (found := _ARRAY.search(held)):
                if not (more := self._more(held)):
                    raise MalformedError("its JSON has no traceEvents")
                held += more
            self.documents.append(self._whole(held[: found.end()] + b"]}"))
            held = held[found.end() :]
        while more := self._more(held):
            events, held = self._leading_events(held)
            yield events
            held += more
        if (last := _decode(b'{"traceEvents":[' + held + closing, self._document)) is None:
            yield self._before_the_cut(held)
            return
        self.documents.append(last)
        yield last.traceEvents

    def _before_the_cut(self, held: bytes) -> list[Any]:
        """The whole events of a file that ends early. Damage anywhere before its last event is still an error."""
        events, rest = self._leading_events(held)
        ends = [found.end() for found in re.finditer(rb"\}", rest[:MAX_TAIL_BYTES])][:MAX_CUTS]
        whole = ((_decode(b"[%b]" % rest[:end], self._events), end) for end in ends)
        last, end = next((each for each in whole if each[0] is not None), ([], 0))
        if (
            not self.may_be_cut
            or len(rest) > MAX_TAIL_BYTES
            or _LIKELY_BOUNDARY.search(rest, max(end - 1, 0) + 1)
        ):
            raise MalformedError("its JSON is cut short or invalid")
        self.is_cut = True
        return events + last

    def _whole(self, text: bytes) -> Any:
        document = _decode(text, self._document)
        if document is None:
            raise MalformedError("its JSON is cut short or invalid")
        return document

    def _leading_events(self, held: bytes) -> tuple[list[Any], bytes]:
        """The complete events at the front, and the rest. Only a cut between events decodes."""
        tail = max(len(held) - PIECE_BYTES // 64, 0)
        cuts = list(_LIKELY_BOUNDARY.finditer(held, tail)) or list(_ANY_BOUNDARY.finditer(held, tail))
        for cut in cuts[::-1][:MAX_CUTS]:
            events = _decode(b"".join([b"[", memoryview(held)[: cut.start() + 1], b"]"]), self._events)
            if events is not None:
                return events, held[cut.end() :]
        return [], held
