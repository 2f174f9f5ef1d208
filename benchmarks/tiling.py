"""Make a large capture by repeating a small one end to end."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from gpuwhy.files import atomic_output
from gpuwhy.readers.plumbing.compression import unpacked

_PREFIX = "CUPTI_ACTIVITY_KIND_"
_KINDS = "RUNTIME DRIVER KERNEL CONCURRENT_KERNEL MEMCPY MEMSET SYNCHRONIZATION CUDA_EVENT MARKER MARKER_DATA"
_TABLES = [*(_PREFIX + kind for kind in _KINDS.split()), "NVTX_EVENTS"]
_IDS = ("correlation", "External id", "external id", "wait_on_cuda_event_record_corr_id")
_MARK = "\0"  # stands where a number changes from tile to tile


def format_of(seed: Path) -> str:
    with unpacked(seed) as (file, _):
        head = file.read(1 << 20)
    return "kineto" if not head.startswith(b"SQLite") else "nvprof" if b"StringTable" in head else "nsys"


def tile_sqlite(seed: Path, target: Path, kernels: int) -> None:
    """Repeat the CUDA and NVTX tables of nsys or nvprof until they hold at least this many kernels."""
    with atomic_output(target, [str(seed)]) as partial:
        with unpacked(seed) as (file, _), partial.open("wb") as plain:
            shutil.copyfileobj(file, plain)
        with closing(sqlite3.connect(partial)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            info = "SELECT name FROM pragma_table_info(?) WHERE name != '_id_'"
            tables = {
                t: found for t in _TABLES if (found := [name for (name,) in database.execute(info, [t])])
            }
            count = sum(
                database.execute(f"SELECT count(*) FROM {t}").fetchone()[0]
                for t in tables
                if t.endswith("KERNEL")
            )
            calls = " UNION ALL ".join(
                f"SELECT start, end, correlationId FROM {t}"
                for t in tables
                if t.endswith(("RUNTIME", "DRIVER"))
            )
            period, ids = database.execute(
                f"SELECT max(end) - min(start) + 1000000, max(correlationId) + 1 FROM ({calls})"
            ).fetchone()
            steps = dict.fromkeys(("start", "end", "timestamp", "completed"), period)
            steps |= dict.fromkeys(("correlationId", "runtimeCorrelationId", "id"), ids)
            for table, columns in tables.items():
                (rows,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                names = ", ".join(f'"{name}"' for name in columns)
                values = ", ".join(
                    f'"{n}" + ("{n}" != 0) * {steps[n]} * :tile' if n in steps else f'"{n}"' for n in columns
                )
                # A domain is created once. A second creation would make `nsys stats` count its ranges twice.
                wanted = "eventType NOT IN (75, 76)" if table == "NVTX_EVENTS" else "1"
                insert = f"INSERT INTO {table} ({names}) SELECT {values} FROM {table} WHERE rowid <= :rows AND {wanted}"
                for tile in range(1, -(-kernels // count)):
                    database.execute(insert, {"tile": tile, "rows": rows})


def tile_kineto(seed: Path, target: Path, kernels: int) -> None:
    with unpacked(seed) as (file, _):
        document = json.load(file)
    everything = document.pop("traceEvents")
    events = [each for each in everything if each.get("ph") != "M" and each.get("cat") != "Trace"]
    period = int(max(e["ts"] + e.get("dur", 0) for e in events) - min(e["ts"] for e in events)) + 1000
    numbers: list[tuple[float, int]] = []  # each with its step
    lines = []

    def moving(value: float, step: int) -> str:
        numbers.append((value, step))
        return _MARK

    for event in events:
        args = event.pop("args", None)
        event |= {"ts": event.pop("ts")} | ({"id": event.pop("id")} if "id" in event else {})
        if event["name"].startswith("ProfilerStep#"):
            event = {"name": "ProfilerStep#" + moving(int(event.pop("name")[13:]), 1000), **event}
        event = {
            key: moving(value, period if key == "ts" else 10**7) if key in ("ts", "id") else value
            for key, value in event.items()
        }
        if args is not None:
            event["args"] = {
                key: moving(value, 10**7) if key in _IDS and value > 0 else value
                for key, value in args.items()
            }
        lines.append(json.dumps(event).replace("%", "%%").replace('"\\u0000"', "%s").replace("\\u0000", "%s"))
    template, count = (
        ",\n".join(lines) + ",\n",
        sum(str(each.get("cat")).lower() == "kernel" for each in events),
    )
    with atomic_output(target, [str(seed)]) as partial, partial.open("w") as file:
        file.write(json.dumps(document, indent=1).removesuffix("}") + ',"traceEvents": [\n')
        for tile in range(-(-kernels // count)):
            file.write(template % tuple(value + step * tile for value, step in numbers))
        file.write(",\n".join(json.dumps(each) for each in everything if each.get("ph") == "M") + "]}")
