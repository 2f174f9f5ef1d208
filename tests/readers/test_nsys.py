import sqlite3
from contextlib import closing

import gpuwhy
from gpuwhy.model.units import MS, US
from gpuwhy.readers.plumbing import scan
from gpuwhy.simulate.program import Program
from tests.support import by
from tests.support.programs import steady


def altered(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return gpuwhy.open(path).report().to_dict()


def test_every_kind_of_gpu_work(report):
    p = Program()
    p.copy("HtoD", 120_000, pinned=True)
    p.copy("DtoH", 50_000, pinned=False)
    p.launch("void add<float>(float*)", 70 * US)
    p.graph([("first", 10 * US), ("second", 20 * US)])
    p.fault("DtoH", 12_000, MS)
    where = {"deviceId": 0, "contextId": 1, "streamId": 7, "globalPid": 100 << 24}
    p.add("CUPTI_ACTIVITY_KIND_MEMSET", start=p.now, end=p.now + 900, bytes=64, **where)
    p.add("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", start=p.now + MS, end=p.now + 2 * MS, graphId=3, **where)
    found = report(p)
    assert {k["name"]: k["total_ns"] for k in found["kernels"]} == {
        "void add<float>(float*)": 70 * US,
        "second": 20 * US,
        "first": 10 * US,
    }
    assert {t["kind"]: (t["bytes"], t["total_ns"], t["pinned_count"]) for t in found["transfers"]} == {
        "HtoD": (120_000, 11 * US, 1),
        "DtoH": (50_000, 11 * US, 0),
        "unified DtoH": (12_000, US, None),
        "memset": (64, 900, None),
    }
    assert by(found["graphs"])["CUDA graph 3"]["total_ns"] == MS
    assert set(by(found["api"])) == {"cudaMemcpyAsync", "cudaLaunchKernel", "cudaGraphLaunch"}


def test_nvtx_styles_domains_and_registered_strings(saved):
    p = Program()
    with p.range("outer"), p.range("layer", "TensorRT"):
        p.launch("k", 50 * US)
    p.sync()
    row = {"globalTid": p.global_tid, "domainId": 0}
    p.add("NVTX_EVENTS", **row, start=10, end=510, eventType=60, text=None, textId=9000)
    p.add("NVTX_EVENTS", **row, start=20, eventType=34, text="ready")
    p.add("NVTX_EVENTS", **row, start=30, eventType=59, text="never closed")
    for op in (1, 2):
        p.add(
            "NVTX_EVENTS", **row, start=op, end=op + 1, eventType=59, text=f"aten::add, seq = 0, op_id = {op}"
        )
    found = altered(saved(p), "INSERT INTO StringIds VALUES (9000, 'registered')")
    ranges = by(found["ranges"])
    assert (ranges["layer"]["domain"], ranges["layer"]["gpu_ns"]) == ("TensorRT", 50 * US)
    assert ranges["registered"]["total_ns"] == 500
    assert (ranges["aten::add"]["count"], ranges["aten::add"]["kind"]) == (2, "operator")
    assert found["marks"] == [{"name": "ready", "count": 1}]
    assert "1 range never closed ('never closed')" in by(found["notices"], "id")["unclosed-ranges"]["text"]


def test_library_calls_os_calls_metrics_and_thread_names(report):
    p = Program()
    p.launch("k", MS)
    p.sync()
    on_thread = {"globalTid": p.global_tid}
    p.add("CUDNN_EVENTS", start=0, end=5 * US, nameId="cudnnConvolutionForward", **on_thread)
    p.add("OSRT_API", start=-5 * MS, end=9 * MS, nameId="poll", **on_thread)
    p.add("ThreadNames", nameId="main", **on_thread)
    p.add("TARGET_INFO_GPU_METRICS", typeId=5, metricId=1, metricName="SMs Active")
    for at, value in ((10, 20), (20, 60)):
        p.add("GPU_METRICS", timestamp=at, typeId=5, metricId=1, value=value)
    found = report(p)
    assert by(found["library_calls"])["cudnnConvolutionForward"]["gpu_ns"] == MS
    assert by(found["os_calls"])["poll"]["total_ns"] == 14 * MS
    assert (found["window"]["start_ns"], found["window"]["end_ns"]) == (0, p.now)
    assert found["gpu_metrics"] == [{"name": "SMs Active", "samples": 2, "mean": 40, "max": 60}]
    assert found["threads"][0]["name"] == "main"


def test_an_old_schema_without_optional_tables_and_columns(saved):
    found = altered(
        saved(steady(count=4)),
        """DROP TABLE TARGET_INFO_GPU; DROP TABLE META_DATA_EXPORT; DROP TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;
        ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN demangledName;
        ALTER TABLE NVTX_EVENTS DROP COLUMN domainId""",
    )
    assert by(found["kernels"])["work"]["total_ns"] == 8 * MS
    assert found["waits"][0]["waited_for"][0]["name"] == "work"
    assert not found["simulated"]


def test_correlation_ids_belong_to_a_process_and_may_repeat(report):
    first = Program(pid=1)
    second = Program(first.machine, pid=2, device=1)
    for program, name, ns in ((first, "one", MS), (second, "two", 2 * MS), (first, "three", 4 * MS)):
        program.machine.correlations[program.pid] = 0
        with program.range(name):
            program.launch("k", ns)
        program.cpu(10 * MS)
    assert {r["name"]: r["gpu_ns"] for r in report(first)["ranges"]} == {
        "one": MS,
        "two": 2 * MS,
        "three": 4 * MS,
    }


def test_lost_and_impossible_records_are_reported(saved):
    p = steady(count=4)
    p.add("DIAGNOSTIC_EVENT", severity=2, text="Not all CUDA events might have been collected.")
    found = altered(saved(p), "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = NULL WHERE rowid = 1")
    notices = by(found["notices"], "id")
    assert "Not all CUDA events" in notices["dropped-records"]["text"]
    assert "1 record" in notices["damaged-records"]["text"]
    assert by(found["kernels"])["work"]["count"] == 3


def test_the_profilers_first_sentence_is_passed_on_whole(report):
    p = steady(count=4)
    p.add("DIAGNOSTIC_EVENT", severity=2, text="Thread 1 lost 24 records (e.g. CPU samples). Try again.")
    text = by(report(p)["notices"], "id")["dropped-records"]["text"]
    assert text == "The profiler said: Thread 1 lost 24 records (e.g. CPU samples)."


def test_a_view_in_place_of_a_table_is_never_run(saved):
    endless = "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n"
    found = altered(saved(steady(count=4)), f"CREATE VIEW OSRT_API AS {endless}")
    assert found["os_calls"] == []


def test_a_table_read_in_pieces_gives_the_same_report(saved, monkeypatch):
    path = saved(steady(count=30))
    whole = gpuwhy.open(path).report().to_dict()
    monkeypatch.setattr(scan, "PIECE_BYTES", 1)
    assert gpuwhy.open(path).report().to_dict() == whole
