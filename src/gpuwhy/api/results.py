"""Results, as text, JSON and data frames."""

from __future__ import annotations

import json
from types import UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin

import msgspec
from msgspec.structs import fields

from gpuwhy.model.deferred import pl
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import CheckData, ComparisonData, Prediction, ReportData
from gpuwhy.render.document import Document
from gpuwhy.render.formats import html, markdown, terminal
from gpuwhy.render.pages import changes
from gpuwhy.render.pages import report as report_page

Data = TypeVar("Data", ReportData, Prediction, ComparisonData, CheckData)


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _dtype(kind: Any) -> Any:
    if isinstance(kind, UnionType):
        return _dtype(get_args(kind)[0])
    if get_origin(kind) is list:
        return pl.List(_dtype(get_args(kind)[0]))
    if get_origin(kind) is dict:
        return None
    if _is_record(kind):
        return pl.Struct({field.name: dtype for field in fields(kind) if (dtype := _dtype(field.type))})
    return pl.String if issubclass(kind, str) else {int: pl.Int64, float: pl.Float64, bool: pl.Boolean}[kind]


class _Result(Generic[Data]):
    """Each field of the JSON is an attribute. A list of rows is a Polars DataFrame, and an object is a dict."""

    def __init__(self, data: Data) -> None:
        self._data: Data = data

    def _document(self) -> Document:
        raise NotImplementedError

    def _row_types(self) -> dict[str, Any]:
        kinds = {
            f.name: get_args(f.type)[0] if isinstance(f.type, UnionType) else f.type
            for f in fields(self._data)
        }
        lists = {name: get_args(kind)[0] for name, kind in kinds.items() if get_origin(kind) is list}
        return {name: row for name, row in lists.items() if _is_record(row)}

    def table(self, name: str) -> pl.DataFrame:
        if name not in (rows := self._row_types()):
            raise GpuwhyError(f"There is no table called {name!r}. The choices are: {', '.join(rows)}.")
        schema = {field.name: field.dtype for field in _dtype(rows[name]).fields}
        return pl.DataFrame(msgspec.to_builtins(getattr(self._data, name) or []), schema=schema)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._data.__struct_fields__:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        value = getattr(self._data, name)
        return (
            self.table(name)
            if name in self._row_types() and value is not None
            else msgspec.to_builtins(value)
        )

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._data.__struct_fields__]

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self._data)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def to_markdown(self) -> str:
        return markdown.render(self._document())

    def __repr__(self) -> str:
        return terminal.render(self._document())

    def _repr_html_(self) -> str:
        return html.render(self._document())

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


class Report(_Result[ReportData]):
    """Where the time went, why the CPU waited, and what to fix first."""

    def _document(self) -> Document:
        return report_page.overview(self._data)


class WhatIf(_Result[Prediction]):
    """An estimate of a run's time after a change."""

    def _document(self) -> Document:
        return changes.prediction(self._data)


class Checks(_Result[CheckData]):
    """Whether a run keeps to its budgets."""

    def _document(self) -> Document:
        return changes.check(self._data)


class Comparison(_Result[ComparisonData]):
    """What changed between two runs."""

    def _document(self) -> Document:
        return changes.comparison(self._data)
