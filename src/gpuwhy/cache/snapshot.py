"""Store an analysed run, and map it back into memory: a graph of our own plain objects, then its arrays.

Nothing in it can name code to run. An object is made by setting the attributes of one of our classes.
"""

import importlib
import mmap
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

ALIGNMENT = 64
_OURS = ("gpuwhy.model.", "gpuwhy.analysis.")
_PLAIN = (type(None), bool, int, float, str)


@dataclass
class _Packer:
    pieces: list[bytes | memoryview] = field(default_factory=list)
    size: int = 0
    known: dict[int, tuple[int, Any]] = field(
        default_factory=dict
    )  # by identity; holding each keeps that unique

    def _array(self, values: np.ndarray) -> list[Any]:
        if len(values) > 1 and values.strides == (0,):
            return ["constant", values.dtype.str, len(values), values[0].item()]
        data = np.ascontiguousarray(values).view(np.uint8).data
        node = ["array", values.dtype.str, len(values), self.size]
        self.pieces += [data, bytes(-len(data) % ALIGNMENT)]
        self.size += len(data) + len(self.pieces[-1])
        return node

    def node(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if isinstance(value, np.generic | Enum):
            return value.value if isinstance(value, Enum) else value.item()
        if kind in (list, tuple):
            return [
                kind.__name__,
                *(value if all(type(each) is str for each in value) else map(self.node, value)),
            ]
        if kind is dict:
            return ["dict", *(self.node(each) for item in list(value.items()) for each in item)]
        if kind is slice:
            return ["slice", int(value.start), int(value.stop)]
        if id(value) in self.known:
            return ["again", self.known[id(value)][0]]
        self.known[id(value)] = (len(self.known), value)
        if kind is np.ndarray and value.ndim == 1:
            return self._array(value)
        if not kind.__module__.startswith(_OURS):
            raise TypeError(f"a snapshot cannot hold a {kind}")
        return ["object", kind.__module__, kind.__name__, self.node(vars(value))]


def pack(root: Any) -> list[bytes | memoryview]:
    """The arrays are not copied."""
    packer = _Packer()
    header = msgspec.msgpack.encode(packer.node(root))
    return [
        len(header).to_bytes(ALIGNMENT, "little"),
        header,
        bytes(-len(header) % ALIGNMENT),
        *packer.pieces,
    ]


def unpack(path: Path) -> Any:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    size = int.from_bytes(mapped[:ALIGNMENT], "little")
    base, made = ALIGNMENT + size + -size % ALIGNMENT, list[Any]()

    def value(node: Any) -> Any:
        if type(node) is not list:
            return node
        match node[0]:
            case "list" | "tuple":
                items = [value(each) if type(each) is list else each for each in node[1:]]
                return items if node[0] == "list" else tuple(items)
            case "dict":
                items = list(map(value, node[1:]))
                return dict(zip(items[::2], items[1::2], strict=True))
            case "slice":
                return slice(*node[1:])
            case "again":
                return made[node[1]]
            case "constant":
                made.append(np.broadcast_to(np.array(node[3], node[1]), node[2]))
            case "array":
                made.append(np.frombuffer(mapped, node[1], node[2], base + node[3]))
            case "object" if node[1].startswith(_OURS):
                made.append(created := object.__new__(getattr(importlib.import_module(node[1]), node[2])))
                vars(created).update(value(node[3]))
                return created
        return made[-1]

    return value(msgspec.msgpack.decode(mapped[ALIGNMENT : ALIGNMENT + size]))
