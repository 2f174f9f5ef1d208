"""A capture whose tables are read in parts, by workers, holds the events that it does when it is read at once."""

import subprocess
import sys

import pytest

import gpuwhy
from gpuwhy.model.trace import TABLES
from gpuwhy.model.units import MS, SECOND, US
from gpuwhy.readers.plumbing import scan
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.simulate.program import Program
from gpuwhy.store import trace_file
from tests.support import nvprof
from tests.support.optional import real

PART_BYTES, MAX_EVENTS = 8192, "1000"


def varied():
    """Names, threads, streams and domains that first come late, with rows that are damaged or never closed."""
    first = Program()
    row = {"globalTid": first.global_tid, "eventType": 59}
    for p in (first, Program(first.machine, tid=101)):
        for at in range(500):
            with p.range(f"step {at}", "Late" if at > 300 else None):
                p.launch(f"kernel {at // 100}", 50 * US, 7 + at // 200)
                p.os_call("read", 9 * US, ("read", f"load{at // 200}"))
                p.sync(7)
            if at % 200 == 199:
                p.add("NVTX_EVENTS", **row, start=p.now, text=f"open {at}", domainId=0)
                p.add("NVTX_EVENTS", **row, start=p.now, end=p.now + 9, text="early", domainId=77)
                p.add("NVTX_EVENTS", **row, start=p.now, end=p.now - 9, text="damaged", domainId=0)
    first.add("NVTX_EVENTS", **row | {"eventType": 75}, start=0, text="Named last", domainId=77)
    first.add("NVTX_EVENTS", **row, start=900 * SECOND, end=900 * SECOND + MS, text="stray", domainId=0)
    first.add("ANALYSIS_DETAILS", duration=SECOND)
    return first


def content(trace):
    tables = {name: getattr(trace, name).recorded_columns() for name in TABLES}
    lists = trace_file.lists_of(trace) | {"sources": None}
    return lists, {(name, key): each.tolist() for name in TABLES for key, each in tables[name].items()}


@pytest.fixture(params=["nsys", "nvprof", "mnist_3_pinned", "xavier_darknet"])
def path(request, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0")
    built = {"nsys": lambda: saved(varied()), "nvprof": lambda: nvprof.steady_loop(tmp_path / "run.nvvp")}
    return built.get(request.param, lambda: real(request.param)[0])()


def test_parts_hold_the_events_of_the_whole(path, monkeypatch):
    whole, adopted, adopt = gpuwhy.open(path)._loaded.recorded, [], Assembler.adopt
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", MAX_EVENTS)
    monkeypatch.setattr(scan, "PIECE_BYTES", PART_BYTES)
    monkeypatch.setattr(Assembler, "adopt", lambda out, part: (adopted.append(part), adopt(out, part)))
    assert content(gpuwhy.open(path)._loaded.recorded) == content(whole)
    assert len(adopted) > 5


def test_forked_workers_give_the_report_of_one_thread(saved, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0")
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "3000")
    path = saved(varied())

    def report(workers):
        program = f"""if 1:
        import sys, gpuwhy, gpuwhy.model.parallel as parallel, gpuwhy.readers.plumbing.scan as scan
        parallel.WORKERS, scan.PIECE_BYTES = {workers}, {PART_BYTES}
        print(gpuwhy.open(sys.argv[1]).report().to_json(), "polars" in sys.modules)"""
        return subprocess.check_output([sys.executable, "-c", program, path], text=True)

    alone = report(workers=1)
    assert "in-pieces" in alone and alone.endswith("False\n")
    assert report(workers=3) == alone
