"""A timeline as one data frame, with a row for each event."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gpuwhy.model.arrays import Ints
from gpuwhy.model.timeline import Category, Timeline


def _known(values: Ints) -> pl.Series:
    return pl.Series(np.ascontiguousarray(values)).cast(pl.Int64).replace(-1, None)


def _lookup(values: Sequence[Any], dtype: Any, rows: Ints) -> pl.Series:
    return pl.Series(values, dtype=dtype).gather(_known(rows))


def frame(timeline: Timeline) -> pl.DataFrame:
    events, shapes = timeline.events, timeline.shapes
    lanes = [track for track in timeline.tracks for _ in range(track.lanes)]
    columns = {
        "id": np.arange(len(events)),
        "group": _lookup([track.group for track in lanes], pl.String, events.lane),
        "track": _lookup([track.title for track in lanes], pl.String, events.lane),
        "category": _lookup([each.name.lower() for each in Category], pl.String, events.category),
        "name": _lookup(timeline.names, pl.String, events.name),
        "start_ns": events.start,
        "duration_ns": events.duration,
        "parent": _known(events.parent),
        "waited_for": _known(events.link),
        "iteration": _known(events.iteration),
    }
    for name in ("grid", "block"):
        texts = [dims and "x".join(map(str, dims)) for shape in shapes for dims in [getattr(shape, name)]]
        columns[name] = _lookup(texts, pl.String, events.shape)
    for name in ("registers", "shared_bytes", "size_bytes"):
        columns[name] = _lookup([getattr(shape, name) for shape in shapes], pl.Int64, events.shape)
    return pl.DataFrame(columns)
