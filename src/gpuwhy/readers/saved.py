"""Our own .gpuwhy file. Like any capture it is untrusted, so every position in it is checked."""

import io
import zipfile
import zlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from gpuwhy.model.canonical import KINDS, canonical
from gpuwhy.model.errors import CaptureError
from gpuwhy.model.table import Table
from gpuwhy.model.trace import SAVED_MANIFEST, SAVED_VERSION, TABLES, Trace
from gpuwhy.readers.assemble import MAX_DISTANCE_NS, MalformedError
from gpuwhy.readers.compression import MAX_RATIO, RATIO_APPLIES_FROM_BYTES

MAX_ROWS_PER_BYTE = 20  # real times take a byte or more each
MAX_VALUE = 1e30
_ZIP_HEADER_BYTES = 30


class _Manifest(msgspec.Struct):
    format_version: int
    written_by: str = "a later gpuwhy"
    trace: msgspec.Raw = msgspec.Raw(b"{}")


def first_member_is(head: bytes, name: str) -> bool:
    return head.startswith(b"PK\x03\x04") and head.startswith(name.encode(), _ZIP_HEADER_BYTES)


def recognises(head: bytes) -> bool:
    return first_member_is(head, SAVED_MANIFEST)


def checked_entry(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    entry = archive.getinfo(name)
    if entry.file_size > max(entry.compress_size * MAX_RATIO, RATIO_APPLIES_FROM_BYTES):
        raise MalformedError(
            f"{name} in it unpacks to {entry.file_size:,} bytes, over the limit for its size"
        )
    return entry


def member(archive: zipfile.ZipFile, name: str) -> bytes:
    return archive.read(checked_entry(archive, name))


def _is_of_type(column: pl.Series) -> bool:
    if column.name == "value":
        return column.dtype.is_float() and not (column.abs() > MAX_VALUE).any()
    return column.dtype.is_integer() or column.dtype == pl.Boolean


def _table(kind: type[Table], raw: bytes) -> Table:
    scan = pl.scan_parquet(io.BytesIO(raw))
    if scan.select(pl.len()).collect().item() > max(len(raw) * MAX_ROWS_PER_BYTE, 1_000_000):
        raise MalformedError("a table in it claims more rows than its size can hold")
    schema = scan.collect_schema()
    frame = scan.select(each.name for each in fields(kind) if each.name in schema).collect()
    if "start" not in schema or any(c.null_count() or not _is_of_type(c) for c in frame):
        raise MalformedError("a table in it has a column of the wrong type")
    return kind(**{column.name: column.to_numpy() for column in frame})


def _check(trace: Trace) -> None:
    sound = all(0 <= each.process < len(trace.processes) for each in trace.threads)
    sound &= all(
        0 <= s.process < len(trace.processes) and 0 <= s.device < len(trace.devices) for s in trace.streams
    )
    tables = [table for name in TABLES if len(table := getattr(trace, name))]
    for table in tables:
        end = getattr(table, "end", table.start)
        reach = int(end.max()) - min(int(each.start.min()) for each in tables)
        sound &= (
            bool((end >= table.start).all()) and reach <= 2 * MAX_DISTANCE_NS and abs(int(end.max())) < 2**61
        )
        for spec in fields(table):
            values = getattr(table, spec.name)
            if target := spec.metadata.get("target"):
                required = spec.name in ("name", "thread", "engine") or (
                    table is trace.work and spec.name == "stream"
                )
                sound &= values.min() >= (0 if required else -1) and values.max() < len(
                    getattr(trace, target)
                )
            elif "codes" in spec.metadata:
                sound &= values.min() >= 0 and values.max() < len(spec.metadata["codes"])
    if not sound:
        raise MalformedError("it refers to things that it does not hold")


def read(path: Path, name: str) -> Trace:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = msgspec.json.decode(member(archive, SAVED_MANIFEST), type=_Manifest)
            if manifest.format_version > SAVED_VERSION:
                raise CaptureError(
                    f"{name} has format version {manifest.format_version}, from "
                    f"{manifest.written_by[:40]}, and this "
                    f"gpuwhy reads up to {SAVED_VERSION}. Upgrade gpuwhy."
                )
            stored, trace = msgspec.json.decode(manifest.trace, type=dict[str, msgspec.Raw]), Trace()
            parts: dict[str, Any] = {
                each.name: msgspec.json.decode(stored[each.name], type=each.type)
                for each in fields(Trace)
                if each.name in stored and each.name not in TABLES
            }
            for table in TABLES:
                parts[table] = _table(KINDS[table], member(archive, f"{table}.parquet"))
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError),
        *(msgspec.DecodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException),
    ) as error:
        raise MalformedError(f"it is cut short or altered ({str(error)[:200]})") from error
    trace = replace(trace, **parts)
    _check(trace)
    return canonical(trace)
