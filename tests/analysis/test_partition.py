import random
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.units import MS, US
from gpuwhy.simulate.program import Program
from tests.support.programs import loop, machines, sample


def test_each_cause_of_idleness_gets_its_label(report):
    p = Program()
    p.free(ns=200 * MS)
    p.call("cudaMalloc", 3 * MS)
    p.cpu(5 * MS)
    p.add("PROFILER_OVERHEAD", start=p.now - MS, end=p.now, globalTid=p.global_tid, nameId="flush")
    p.launch("k", 7 * MS, call_ns=100 * US)
    p.sync()
    assert {label: ns for label, ns in report(p)["time"].items() if ns} == {
        "startup": 200 * MS,
        "allocation": 3 * MS,
        "host": 4 * MS,
        "profiler": MS,
        "launch": 100 * US,
        "queued": 3 * US,
        "compute": 7 * MS,
        "sync": 3 * US,
    }


@pytest.mark.parametrize(("own_ms", "startup_ms"), [(202, 200), (300, 0)])
def test_another_threads_start_up_counts_only_if_the_launcher_goes_on_as_it_ends(report, own_ms, startup_ms):
    first = Program()
    second = Program(first.machine, tid=101)
    first.free(ns=200 * MS)
    second.cpu(own_ms * MS)
    second.launch("k", MS)
    time = report(first)["time"]
    assert (time["startup"], time["host"]) == (startup_ms * MS, (own_ms - startup_ms) * MS)


def test_overlap_is_counted_once_and_compute_wins(report):
    p = Program()
    p.launch("a", 2 * MS, 7)
    p.launch("b", 2 * MS, 8)
    p.launch("ncclDevKernel_AllReduce", 3 * MS, 9)
    p.copy("HtoD", 12 * (5 * MS - US), 10)
    time = report(p)["time"]
    assert (time["compute"], time["communication"], time["copy"]) == (
        2 * MS + 4 * US,
        MS + 4 * US,
        2 * MS + 4 * US,
    )


def test_the_busiest_gpu_is_explained_unless_one_is_chosen(report):
    first = Program()
    second = Program(first.machine, tid=101, device=1)
    first.launch("a", MS)
    second.launch("b", 4 * MS)
    found = [report(first), report(first, device=0)]
    assert [(each["time_device"], each["time"]["compute"]) for each in found] == [(1, 4 * MS), (0, MS)]


def test_idle_time_is_broken_down_by_the_innermost_range(report):
    p = Program()
    with p.range("prepare"):
        p.cpu(MS)
        with p.range("resize"):
            p.cpu(3 * MS)
    p.launch("k", MS)
    assert [(h["name"], h["parent"], h["total_ns"]) for h in report(p)["host"]] == [
        ("resize", "prepare", 3 * MS + 400),
        ("prepare", None, MS + 400),
    ]


@pytest.mark.parametrize("around", ["epoch", None])
@pytest.mark.parametrize(
    ("spend", "name"),
    [
        (lambda p: p.os_call("fsync", 20 * MS), "fsync"),
        (lambda p: [sample(p, "draw_boxes", "main") for _ in range(20)], "draw_boxes"),
        (lambda p: p.cpu(20 * MS), None),
    ],
)
def test_the_range_of_a_whole_step_is_named_only_if_nothing_says_more(report, spend, name, around):
    p = Program()
    with p.range(around) if around else nullcontext():
        loop(lambda p, _: (spend(p), p.launch("k", MS), p.sync()), program=p)
    found = report(p)
    assert found["host"][0]["name"] == found["bottleneck"]["name"] == (name or around or "step")
    assert sum(each["total_ns"] for each in found["host"]) == found["time"]["host"]


@given(machines())
def test_the_partition_sums_to_the_window(capture, machine):
    opened = capture(machine)
    has_loop = opened.report().iterations["count"]
    for window in ("all", "steady", "last") if has_loop else ("all",):
        found = opened.report(window).to_dict()
        length = found["window"]["end_ns"] - found["window"]["start_ns"]
        for time in (found["time"], *(device["time"] for device in found["devices"])):
            assert sum(time.values()) == length
            assert min(time.values(), default=0) >= 0
        for wait in found["waits"]:
            assert (wait["waited_for_gpu_ns"] or 0) + wait["own_ns"] + wait["unexplained_ns"] == wait[
                "total_ns"
            ]


def _without_clock(value, origin):
    if isinstance(value, list):
        return [_without_clock(each, origin) for each in value]
    if isinstance(value, dict):
        moved = {key: value[key] - origin for key in ("start_ns", "end_ns") if key in value}
        return {key: _without_clock(each, origin) for key, each in value.items() if key != "sources"} | moved
    return value


@given(machines(), st.integers(-(10**15), 10**15), st.integers(0, 99))
def test_shifting_all_clocks_and_shuffling_rows_changes_nothing(report, machine, shift, seed):
    before = report(machine)
    for rows in machine.tables.values():
        random.Random(seed).shuffle(rows)
        for row in rows:
            row.update({key: row[key] + shift for key in ("start", "end") if key in row})
    assert _without_clock(report(machine), shift) == _without_clock(before, 0)
