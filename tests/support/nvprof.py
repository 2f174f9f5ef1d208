"""Write nvprof databases."""

import sqlite3
import struct
from contextlib import closing

from gpuwhy.model.units import MS, US

BASE = 1_600_000_000_000_000_000
PID, TID = 42, 7001
OWNER = struct.pack("<III", PID, TID, 0)
CUDA_MALLOC, CUDA_MEMCPY, CUDA_LAUNCH_KERNEL, CUDA_DEVICE_SYNCHRONIZE, CU_INIT = 20, 31, 211, 165, 1
_TIMES = ("start", "end", "timestamp")


def call(cbid, start, end, correlation):
    ids = {"processId": PID, "threadId": TID, "correlationId": correlation}
    return {"cbid": cbid, "start": start, "end": end, **ids}


def work(start, end, correlation, **more):
    ids = {"deviceId": 0, "contextId": 1, "streamId": 7, "correlationId": correlation}
    return {"start": start, "end": end, **ids, **more}


def marker(flags, timestamp, number, name=None):
    owner = {"objectKind": 2, "objectId": OWNER}
    return {"flags": flags, "timestamp": timestamp, "id": number, **owner, "name": name, "domain": 0}


def tables():
    """A copy, a kernel and a wait for it, inside a range."""
    geometry = {"gridX": 8, "gridY": 2, "gridZ": 1, "blockX": 128, "blockY": 1, "blockZ": 1}
    return {
        "DRIVER": [call(CU_INIT, 1000, 2000, 1)],
        "RUNTIME": [
            call(CUDA_MALLOC, 3000, 9000, 2),
            call(CUDA_MEMCPY, 10_000, 30_000, 3),
            call(CUDA_LAUNCH_KERNEL, 40_000, 45_000, 4),
            call(CUDA_DEVICE_SYNCHRONIZE, 46_000, 1_053_000, 5),
        ],
        "MEMCPY": [work(15_000, 25_000, 3, copyKind=1, srcKind=1, dstKind=3, bytes=65536)],
        "CONCURRENT_KERNEL": [work(50_000, 1_050_000, 4, name="_Z3addPfi", **geometry)],
        "MARKER": [marker(2, 35_000, 1, "compute"), marker(4, 1_060_000, 1)],
        "DEVICE": [{"id": 0, "name": "NVIDIA Tegra X1", "numMultiprocessors": 1}],
    }


def write(path, content):
    strings = {}

    def stored(column, value):
        if isinstance(value, str):
            return strings.setdefault(value, len(strings) + 1)
        return value + BASE if column in _TIMES and value else value or 0

    with closing(sqlite3.connect(path)) as database, database:
        for kind, rows in content.items():
            table, columns = f"CUPTI_ACTIVITY_KIND_{kind}", list(rows[0])
            database.execute(f"CREATE TABLE {table} (_id_ INTEGER PRIMARY KEY, {', '.join(columns)})")
            values = [[stored(column, row[column]) for column in columns] for row in rows]
            database.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(columns)})", values)
        database.execute("CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value TEXT)")
        database.executemany("INSERT INTO StringTable VALUES (?, ?)", [(n, s) for s, n in strings.items()])
    return path


def steady_loop(path, count=1500):
    tables = {"RUNTIME": [], "CONCURRENT_KERNEL": []}
    for index in range(count):
        at, number = 10_000 + index * MS, 2 * index + 1
        tables["RUNTIME"] += [
            call(CUDA_LAUNCH_KERNEL, at, at + 5 * US, number),
            call(CUDA_DEVICE_SYNCHRONIZE, at + 10 * US, at + 625 * US, number + 1),
        ]
        tables["CONCURRENT_KERNEL"].append(work(at + 20 * US, at + 620 * US, number, name="_Z3addPfi"))
    return write(path, tables)
