"""Make a large Nsight Systems export by repeating a small one end to end."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from gpuwhy.files import atomic_output
from gpuwhy.readers.compression import unpacked

_PREFIX = "CUPTI_ACTIVITY_KIND_"
_TABLES = [
    _PREFIX + kind for kind in ("RUNTIME", "KERNEL", "MEMCPY", "MEMSET", "SYNCHRONIZATION", "CUDA_EVENT")
]
_TABLES.append("NVTX_EVENTS")


def tile_sqlite(seed: Path, target: Path, kernels: int) -> None:
    """Repeat the CUDA and NVTX tables until they hold at least this many kernels."""
    with atomic_output(target, [str(seed)]) as partial:
        with unpacked(seed) as (file, _), partial.open("wb") as plain:
            shutil.copyfileobj(file, plain)
        with closing(sqlite3.connect(partial)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            (count,) = database.execute(f"SELECT count(*) FROM {_PREFIX}KERNEL").fetchone()
            query = f"SELECT max(end) - min(start) + 1000000, max(correlationId) + 1 FROM {_PREFIX}RUNTIME"
            period, correlations = database.execute(query).fetchone()
            steps = {"start": period, "end": period, "correlationId": correlations}
            for table in _TABLES:
                columns = [
                    name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])
                ]
                if not columns:
                    continue
                (rows,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                values = ", ".join(
                    f'"{name}" + {steps[name]} * :tile' if name in steps else f'"{name}"' for name in columns
                )
                # A domain is created once. A second creation would make `nsys stats` count its ranges twice.
                wanted = "eventType NOT IN (75, 76)" if table == "NVTX_EVENTS" else "1"
                for tile in range(1, -(-kernels // count)):
                    insert = (
                        f"INSERT INTO {table} SELECT {values} FROM {table} WHERE rowid <= :rows AND {wanted}"
                    )
                    database.execute(insert, {"tile": tile, "rows": rows})
