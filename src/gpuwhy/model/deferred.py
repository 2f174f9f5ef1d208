"""Polars, imported on first use. That takes a fifth of a short report's time, and most reports never need it."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["pl"]


class _Polars:
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("polars"), name)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Polars()
