"""Stages, and predictions beside the same simulated pipeline with the change made."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuwhy
from gpuwhy.model.units import MS
from gpuwhy.simulate.export import write_sqlite
from tests.support import by
from tests.support.pipelines import video
from tests.support.story import assert_one_story


def ids(found):
    return [name for each in found["findings"] for name in (each["id"], *each["merged"])]


def test_each_stage_has_its_work_its_waiting_and_whom_it_waits_for(report):
    found = report(video(read=2, preprocess=12, infer=4))
    stages = by(found["stages"])
    assert list(stages) == ["unpack", "preprocess", "infer"]
    assert [each["busy_ns"] / MS for each in stages.values()] == pytest.approx([2, 12, 4], rel=0.05)
    assert [each["blocked_ns"] / MS for each in stages.values()] == pytest.approx([10, 0, 8], abs=0.6)
    assert [stages[name]["waits_for"] for name in ("unpack", "infer")] == ["preprocess"] * 2
    assert [name for name, each in stages.items() if each["sets_pace"]] == ["preprocess"]
    assert [name for name, each in stages.items() if each["is_next"]] == ["infer"]
    assert (found["bottleneck"]["kind"], found["bottleneck"]["name"]) == ("host", "preprocess")


def test_a_pool_is_one_stage(report):
    stage = by(report(video(preprocess=24, workers=3))["stages"])["preprocess"]
    assert (stage["workers"], stage["sets_pace"]) == (3, True)
    assert stage["busy_ns"] == pytest.approx(8 * MS, rel=0.05)


def test_threads_that_wait_for_the_gpus_thread_are_not_blamed(report):
    found = report(video(infer=20))
    assert found["findings"][0]["id"] == "gpu-bound"
    assert {"slow-stage", "cpu-loop"}.isdisjoint(ids(found))


@pytest.mark.parametrize(
    ("before", "asked", "after"),
    [
        ({}, {"speedup": {"preprocess": 2}}, {"preprocess": 6}),
        ({}, {"speedup": {"preprocess": 12}}, {"preprocess": 1}),
        ({}, {"speedup": {"network": 4}}, {"infer": 1}),
        ({}, {"speedup": {"unpack": 4}}, {"read": 0.5}),
        ({}, {"workers": {"preprocess": 2}}, {"workers": 2}),
        ({}, {"workers": {"preprocess": 8}}, {"workers": 8}),
        ({"infer": 20}, {"speedup": {"network": 4}}, {"infer": 5}),
        ({"period": 40}, {"speedup": {"network": 4, "preprocess": 4}}, {"infer": 1, "preprocess": 3}),
        ({"workers": 3, "locked": True, "infer": 1}, {"fix": "lock-contention"}, {"locked": False}),
    ],
)
def test_a_faster_stage_saves_only_until_the_next_binds(capture, report, before, asked, after):
    measured = report(video(**before | after))["iterations"]["mean_ns"]
    assert capture(video(**before)).whatif(**asked).predicted_ns == pytest.approx(measured, rel=0.1)


def test_a_camera_sets_the_pace_and_no_fix_is_promised_more(report):
    found = report(video(period=40))
    assert (found["bottleneck"]["kind"], found["input"]["kind"]) == ("source", "camera")
    assert (found["input"]["period_ns"], found["input"]["missed"]) == (40 * MS, 0)
    assert "room for about 8" in " ".join(found["findings"][0]["evidence"])
    assert "serial-pipeline" not in ids(found)
    assert max(each["saving_per_iteration_ns"] or 0 for each in found["findings"]) < 0.1 * MS


def test_an_unknown_stage_is_an_error_that_lists_them(capture):
    with pytest.raises(gpuwhy.GpuwhyError, match="preprocess"):
        capture(video()).whatif(workers={"nothing": 2})


@settings(max_examples=15)
@given(st.permutations([3, 7, 15]), st.integers(1, 4))
def test_the_slowest_stage_is_found_wherever_it_is(tmp_path_factory, times, capacity):
    write_sqlite(video(*times, capacity=capacity), path := tmp_path_factory.mktemp("stages") / "run.sqlite")
    assert_one_story(report := gpuwhy.open(path).report())
    slowest = ["unpack", "preprocess", "infer"][times.index(15)]
    assert [each["name"] for each in report.to_dict()["stages"] if each["sets_pace"]] == [slowest]
