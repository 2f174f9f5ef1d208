"""Accelerator tasks in a Nsight Systems export. The kernel's drivers report them as generic events.

JetPack 4 has task_begin and task_end, which share a sync point and its threshold. Later ones have job_submit,
and job_timestamps in ticks of the hardware's clock.
"""

from typing import Any

import msgspec
import numpy as np

from gpuwhy.model.trace import Tasks
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.database import Database

# By host1x class id.
_ENGINES = {
    0xF3: "DLA 0",
    0xF4: "DLA 1",
    0xF1: "PVA 0",
    0xF2: "PVA 1",
    0x5D: "VIC",
    0x21: "NVENC",
    0xF0: "NVDEC",
    0xC0: "NVJPG",
}
_KINDS = ("task_begin", "task_end", "job_submit", "job_timestamps")
TICK_NS = 32  # on Xavier and Orin; used when a single job cannot show it

_Event = tuple[str, int, dict[str, int]]  # kind, time and fields


def _fields(text: Any) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, TypeError, RecursionError):
        return {}


def _integers(text: Any) -> dict[str, int]:
    found = {}
    for key, value in _fields(text).items():
        try:
            found[key] = int(str(value), 0)
        except ValueError:
            continue
    return found


def _native_fields(
    database: Database, strings: dict[int, str], types: dict[Any, Any]
) -> dict[Any, dict[str, int]]:
    """By event. Unless asked for JSON, a current nsys writes each field as a row. `types` are the wanted events'."""
    found: dict[Any, dict[str, int]] = {number: {} for number in types}
    listed = database.rows("GENERIC_EVENT_TYPE_FIELDS", "typeId", "fieldIdx", "fieldNameId")
    names = {(kind, position): strings.get(name) for kind, position, name in listed}
    columns = ("genericEventId", "fieldIdx", "uintVal", "intVal")
    for number, position, unsigned, signed in database.rows("GENERIC_EVENT_DATA", *columns) if types else ():
        value = signed if unsigned is None else unsigned
        if (name := names.get((types.get(number), position))) and isinstance(value, int):
            found[number][name] = value
    return found


def _events(database: Database, strings: dict[int, str]) -> list[_Event]:
    kinds = {}
    for number, name, data in database.rows("GENERIC_EVENT_TYPES", "typeId", "nameId", "data"):
        kind = str(strings.get(name) or _fields(data).get("Name")).rpartition(":")[2]
        if kind in _KINDS and isinstance(number, int):
            kinds[number] = kind
    if not kinds or "typeId" not in database.columns("GENERIC_EVENTS"):
        return []
    where = f"typeId IN ({', '.join(map(str, kinds))})"
    rows = database.rows("GENERIC_EVENTS", "typeId", "timestamp", "data", "genericEventId", where=where)
    native = _native_fields(database, strings, {row[3]: row[0] for row in rows if not row[2]})
    found = [
        (kinds[kind], time, _integers(data) if data else native[number])
        for kind, time, data, number in rows
        if isinstance(time, int) and kind in kinds
    ]
    return sorted(found, key=lambda event: event[1])


def _tick_ns(events: list[_Event]) -> float:
    clock = [(time, fields["hw_timestamp"]) for kind, time, fields in events if "hw_timestamp" in fields]
    ticks = clock[-1][1] - clock[0][1] if clock else 0
    return (clock[-1][0] - clock[0][0]) / ticks if ticks > 0 else TICK_NS


def add_tasks(database: Database, strings: dict[int, str], out: Assembler) -> None:
    events = _events(database, strings)
    tick_ns, rows = _tick_ns(events), []
    begun: dict[Any, tuple[int, dict[str, int]]] = {}
    for kind, time, fields in events:
        key = fields.get("job_id", (fields.get("syncpt_id"), fields.get("syncpt_thresh")))
        if kind in ("task_begin", "job_submit"):
            begun[key] = (time, fields)
        elif key in begun:  # otherwise it began before the capture
            start, first = begun.pop(key)
            try:
                ticks = (
                    [fields[edge] - first["hw_timestamp"] for edge in ("begin", "end")]
                    if kind == "job_timestamps"
                    else []
                )
                span = [start + round(each * tick_ns) for each in ticks] or [start, time]
            except (KeyError, OverflowError):
                span = [2**62]
            if max(map(abs, span)) >= 2**62:
                out.damaged += 1
                continue
            engine = _ENGINES.get(first.get("class_id", 0), f"Accelerator {first.get('class_id', 0):#x}")
            rows.append((*span, out.name(f"{engine} task"), out.name(engine)))
    if rows:
        out.tasks.append(Tasks(*np.array(rows, np.int64).T))
