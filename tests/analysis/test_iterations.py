import pytest

import gpuwhy
from gpuwhy.model.units import MS, US
from gpuwhy.simulate.program import Program
from tests.support import by
from tests.support.programs import loop, steady


def frame(p, index, extra=None):
    p.call("cudaMalloc", 50 * US)
    p.copy("HtoD", 4096)
    p.cpu((extra or {}).get(index, 0))
    p.launch("blur", MS)
    p.launch("edges", MS)
    p.sync()
    p.free()


@pytest.mark.parametrize(("name", "source"), [("frame", "range"), ("anything", "range"), (None, "pattern")])
def test_iterations_are_found_with_or_without_ranges(report, name, source):
    p = Program()
    p.call("cudaMalloc", 100 * MS)
    p.copy("HtoD", 10**6, wait=True)
    found = report(loop(frame, 23, name, p))
    iterations, window = found["iterations"], found["window"]
    assert (iterations["count"], iterations["source"]) == (23, source)
    assert iterations["median_ns"] == pytest.approx(2.07 * MS, rel=0.01)
    assert sum(iterations["phases"].values()) == window["end_ns"] - window["start_ns"]
    assert by(found["calls_per_iteration"])["cudaMalloc"]["explanation"].startswith("24 = 1 in each of 23 ")


def test_warm_up_is_counted_but_not_timed_and_outliers_are_named(report):
    found = report(loop(lambda p, i: frame(p, i, {0: 50 * MS, 1: 9 * MS, 14: 8 * MS}), 30))["iterations"]
    assert (found["count"], found["warmup_count"]) == (30, 2)
    assert [each["index"] for each in found["outliers"]] == [14]
    assert found["mean_ns"] == pytest.approx(2.07 * MS + 8 * MS / 28, rel=0.01)


def test_the_pace_is_the_gpus_when_the_cpu_runs_ahead(report):
    found = report(loop(lambda p, _: p.graph([("a", MS), ("b", MS)]), 10))["iterations"]
    assert found["mean_ns"] == pytest.approx(2 * MS, rel=0.01)
    assert found["host_median_ns"] < 20 * US


def test_numbered_ranges_are_one_loop(report):
    p = Program()
    for index in range(6):
        with p.range(f"batch {index}"):
            frame(p, index)
    assert report(p)["iterations"]["count"] == 6


def test_the_loop_can_be_chosen(report):
    p = loop(lambda p, _: loop(frame, 4, "step", p), 3, "epoch")
    counts = [
        report(p, **options)["iterations"]["count"]
        for options in ({}, {"iteration_range": "epoch"}, {"iterations": 3})
    ]
    assert counts == [12, 3, 3]
    assert "iterations-differ" in by(report(p, iterations=7)["notices"], "id")
    with pytest.raises(gpuwhy.GpuwhyError, match="'epoch'"):
        report(p, iteration_range="absent")


def test_a_straight_run_has_no_iterations(report):
    p = Program()
    frame(p, 0)
    assert report(p)["iterations"]["count"] is None
    with pytest.raises(gpuwhy.GpuwhyError, match="no iterations"):
        report(p, "steady")


def test_windows_choose_the_events(report):
    counts = [
        by(report(steady(), window)["kernels"])["work"]["count"] for window in ("all", "last", (0, 5 * MS))
    ]
    assert counts == [12, 1, 3]
