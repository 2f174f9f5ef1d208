"""Write the viewer's TypeScript types from the Python ones: python viewer/generate.py"""

import json
from enum import StrEnum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from gpuwhy.model.arrays import Floats, Ints, Mask
from gpuwhy.viewer.messages import Payload

PATH = Path(__file__).parent / "src" / "data" / "types.ts"
_HEAD = """\
/** Written by viewer/generate.py from gpuwhy/viewer/messages.py, which describes the fields. */

export type Numbers = Int8Array | Int16Array | Int32Array | Float32Array | Float64Array;
"""
_PLAIN = {int: "number", float: "number", str: "string", bool: "boolean", NoneType: "null", ...: "..."}


def _spelt(kind: Any, named: dict[str, str]) -> str:
    """Adds the definitions that it needs to `named`."""
    origin = get_origin(kind)
    if kind in (Ints, Floats, Mask):
        return "Numbers"
    if origin is Literal:
        return " | ".join(map(json.dumps, get_args(kind)))
    parts = [_spelt(each, named) for each in get_args(kind)]
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(parts))
    if origin is list or parts[-1:] == ["..."]:
        return f"({parts[0]})[]" if " | " in parts[0] and parts[0][0] != "[" else f"{parts[0]}[]"
    if origin is tuple:
        return f"[{', '.join(parts)}]"
    if origin is dict:
        return f"Record<{', '.join(parts)}>"
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind.__name__ not in named and issubclass(kind, StrEnum):
        named[kind.__name__] = f"type {kind.__name__} = {' | '.join(map(json.dumps, kind))};"
    elif kind.__name__ not in named:
        named[kind.__name__], hints = "", get_type_hints(kind)
        lines = (f"  {name}: {_spelt(hint, named)};\n" for name, hint in hints.items())
        named[kind.__name__] = f"interface {kind.__name__} {{\n{''.join(lines)}}}"
    return str(kind.__name__)


def types() -> str:
    named: dict[str, str] = {}
    _spelt(Payload, named)
    return _HEAD + "".join(f"\nexport {each}\n" for each in named.values())


if __name__ == "__main__":
    PATH.write_text(types(), encoding="utf-8")
