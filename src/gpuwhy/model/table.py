"""Typed columnar tables: one NumPy array for each dataclass field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from gpuwhy.model.arrays import Ints, Mask, constant, is_constant, pick


def column(dtype: type, fill: int = 0) -> Any:
    return field(default=None, metadata={"dtype": dtype, "fill": fill})


def coded(codes: type[IntEnum]) -> Any:
    return field(default=None, metadata={"dtype": np.int8, "fill": 0, "codes": codes})


def interpreted(dtype: type, fill: int = 0) -> Any:
    """A column that `frameworks` fills. It is never stored, so an old file gains from what is known now."""
    return field(default=None, metadata={"dtype": dtype, "fill": fill, "interpreted": True})


def time_column() -> Any:
    return field(default=None, metadata={"dtype": np.int64, "fill": 0, "time": True})


def reference(target: str) -> Any:
    """A column of positions in the Trace's list or table called `target`, or -1."""
    return field(default=None, metadata={"dtype": np.int32, "fill": -1, "target": target})


def joined(parts: list[Any]) -> Any:
    if all(is_constant(part) and part[0] == parts[0][0] for part in parts):
        return constant(parts[0][:1], sum(map(len, parts)))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def renumbered(values: Ints, positions: Ints) -> Ints:
    return (
        constant(pick(positions, values[:1]), len(values)) if is_constant(values) else pick(positions, values)
    )


@cache
def _layout(kind: Any) -> list[tuple[str, Any, int]]:
    return [(spec.name, spec.metadata["dtype"], spec.metadata["fill"]) for spec in fields(kind)]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns left out are filled with their default, and a scalar stands for a whole column."""

    start: Ints = time_column()

    def __post_init__(self) -> None:
        length = 0 if self.start is None else len(self.start)
        kind: type = type(self)
        for name, dtype, fill in _layout(kind):
            given = getattr(self, name)
            values = np.asarray(fill if given is None else given).astype(dtype, copy=False)
            object.__setattr__(self, name, constant(values, length) if values.ndim == 0 else values)

    def __len__(self) -> int:
        return len(self.start)

    def columns(self) -> dict[str, Any]:
        return {spec.name: getattr(self, spec.name) for spec in fields(self)}

    @classmethod
    def targets(cls) -> dict[str, str]:
        """The columns of positions, each with the list or table that it refers to."""
        return {spec.name: spec.metadata["target"] for spec in fields(cls) if "target" in spec.metadata}

    def recorded_columns(self) -> dict[str, Any]:
        return {
            spec.name: getattr(self, spec.name) for spec in fields(self) if "interpreted" not in spec.metadata
        }

    def _mapped(self, applies: Callable[[Any], bool], change: Callable[[Any], Any]) -> Self:
        chosen = [spec.name for spec in fields(self) if applies(spec.metadata)]
        return replace(self, **{name: change(getattr(self, name)) for name in chosen})

    def take(self, rows: Ints | Mask | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = self.columns().items()
        return type(self)(**{k: v[0] if is_constant(v) and k != "start" else v[rows] for k, v in columns})

    def shifted(self, by_ns: int) -> Self:
        return self._mapped(lambda meta: "time" in meta, lambda values: values + by_ns) if by_ns else self

    def renumbered(self, target: str, positions: Ints) -> Self:
        """The table after entry i of `target` has moved to positions[i]."""
        narrow = positions.astype(np.int32)
        return self._mapped(
            lambda meta: meta.get("target") == target, lambda values: renumbered(values, narrow)
        )

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else cls()
        return cls(**{f.name: joined([getattr(part, f.name) for part in filled]) for f in fields(cls)})


@dataclass(frozen=True, eq=False)
class Spans(Table):
    end: Ints = time_column()
    name: Ints = reference("names")

    @cached_property
    def duration(self) -> Ints:
        return self.end - self.start
