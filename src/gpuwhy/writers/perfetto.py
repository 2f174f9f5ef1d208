"""A timeline in the Trace Event format, which Perfetto opens."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import asdict

from gpuwhy.model.arrays import Ints
from gpuwhy.model.timeline import Category, Timeline

ROWS_AT_ONCE = 200_000


def _microseconds(column: str) -> pl.Expr:
    return pl.format("{}.{}", pl.col(column) // 1000, (pl.col(column) % 1000).cast(pl.String).str.zfill(3))


def _lines(frame: pl.DataFrame, *parts: str | pl.Expr) -> Iterator[str]:
    line = pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in parts)
    for piece in frame.iter_slices(ROWS_AT_ONCE):
        yield piece.select(line.str.join(",\n")).item()


def _tracks(timeline: Timeline, simulated: bool) -> tuple[list[dict[str, Any]], Ints]:
    """The records that name the tracks, and a process and thread id for each lane. Only nesting lanes share one."""
    groups: dict[str, int] = {}
    records, ids = [], []
    for track in timeline.tracks:
        pid = groups.setdefault(track.group, len(groups) + 1)
        for lane in range(track.lanes):
            tid = len(timeline.tracks) + 1 + track.first_lane + (lane if lane >= track.nested_lanes else 0)
            ids.append((pid, tid))
            if not lane or lane >= track.nested_lanes:
                records.append(
                    {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": track.title}}
                )
    for group, pid in groups.items():
        title = f"{group} [simulated]" if simulated else group
        records.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": title}})
    return records, np.array(ids, np.int64).reshape(-1, 2)


def _pieces(timeline: Timeline, simulated: bool) -> Iterator[str]:
    events, (records, ids) = timeline.events, _tracks(timeline, simulated)
    yield from map(json.dumps, records)
    origin = int(events.start.min(initial=0))  # Perfetto drops events before time 0
    details = [
        json.dumps({key: value for key, value in asdict(each).items() if value is not None})
        for each in timeline.shapes
    ]
    frame = pl.DataFrame(
        {
            "pid": ids[events.lane, 0],
            "tid": ids[events.lane, 1],
            "start": events.start - origin,
            "duration": events.duration,
            "name": pl.Series(map(json.dumps, timeline.names), dtype=pl.String).gather(events.name),
            "category": pl.Series([each.name.lower() for each in Category]).gather(events.category),
            "args": pl.Series(["{}", *details]).gather(events.shape + 1),
        }
    )
    where = ('"pid":', pl.col("pid"), ',"tid":', pl.col("tid"), ',"ts":', _microseconds("start"))
    what = (
        ',"name":',
        pl.col("name"),
        ',"cat":"gpuwhy.',
        pl.col("category"),
        '","args":',
        pl.col("args"),
        "}",
    )
    yield from _lines(frame, '{"ph":"X",', *where, ',"dur":', _microseconds("duration"), *what)
    launched = np.flatnonzero((events.shape >= 0) & (events.parent >= 0))
    for phase, rows in (('"s"', events.parent[launched]), ('"f","bp":"e"', launched)):
        ends = frame[rows].with_columns(id=launched)
        yield from _lines(
            ends, f'{{"ph":{phase},"name":"launch","cat":"launch","id":', pl.col("id"), ",", *where, "}"
        )
    for series in timeline.series:
        samples = pl.DataFrame({"start": series.time - origin, "value": series.value})
        head = f'{{"ph":"C","pid":0,"name":{json.dumps(series.name)},"ts":'
        known = samples.filter(pl.col("start") >= 0, pl.col("value").is_finite())
        yield from _lines(known, head, _microseconds("start"), ',"args":{"value":', pl.col("value"), "}}")


def write(timeline: Timeline, simulated: bool, path: Path, compress: bool) -> None:
    with gzip.open(path, "wt", 3, "utf-8") if compress else path.open("w", encoding="utf-8") as file:
        file.write('{"displayTimeUnit":"ns","traceEvents":[')
        for number, piece in enumerate(_pieces(timeline, simulated)):
            file.write((",\n" if number else "\n") + piece)
        file.write("\n]}\n")
