import pytest
from hypothesis import given

import gpuwhy
from gpuwhy.analysis.replay import sampling
from gpuwhy.model.units import MS, US
from gpuwhy.simulate.detector import detector
from tests.findings.test_rules import CASES
from tests.support.programs import loop, machines, steady


@pytest.mark.parametrize(
    "rule", ["serial-pipeline", "sync-per-launch", "alloc-in-loop", "pageable-copy", "implicit-sync"]
)
def test_the_prediction_matches_the_fixed_program(capture, rule):
    predicted = capture(CASES[rule](True)).whatif(rule)
    fixed = capture(CASES[rule](False)).report().iterations["median_ns"]
    assert predicted.predicted_ns == pytest.approx(fixed, rel=0.08)
    assert predicted.low_ns <= predicted.predicted_ns <= predicted.high_ns
    assert predicted.predicted_ns < 0.95 * predicted.baseline_ns


def test_a_wait_that_only_moves_saves_nothing(capture):
    found = capture(detector()).whatif(remove="cudaStreamSynchronize")
    assert found.predicted_ns == pytest.approx(found.baseline_ns, rel=0.001)
    assert "waits in cudaFreeHost instead" in found.notes[0]


def test_a_faster_kernel_helps_only_while_it_is_on_the_critical_path(capture):
    opened = capture(loop(lambda p, _: (p.launch("gemm", 8 * MS), p.cpu(3 * MS), p.sync())))
    assert opened.whatif(speedup={"gem*": 2}).predicted_ns == pytest.approx(4 * MS, rel=0.01)
    found = opened.whatif(speedup={"gemm": 100})
    assert found.predicted_ns == pytest.approx(3 * MS, rel=0.01)
    assert (found.critical_path["name"][0], found.critical_path_after["name"][0]) == ("gemm", "host code")


def test_events_order_work_across_streams(capture):
    def body(p, index):
        p.launch("producer", 4 * MS, 8)
        p.record(index, 8)
        p.wait_event(index, 9)
        p.launch("consumer", MS, 9)
        p.sync(9)

    assert capture(loop(body)).whatif(speedup={"producer": 4}).predicted_ns == pytest.approx(2 * MS, rel=0.02)


def test_a_faster_range_and_several_changes_at_once(capture):
    opened = capture(detector())
    baseline = opened.whatif().baseline_ns
    saved = baseline - opened.whatif(speedup={"preprocess": 3}).predicted_ns
    assert saved == pytest.approx(6 * MS, rel=0.03)
    both = opened.whatif("serial-pipeline", speedup={"preprocess": 3}).predicted_ns
    assert both == pytest.approx(opened.whatif("serial-pipeline").predicted_ns, rel=0.01)


def test_sampling_a_long_run_gives_the_same_answer(capture, monkeypatch):
    program = steady(200 * US, 100 * US, count=400)
    whole = capture(program).whatif(speedup={"work": 2})
    monkeypatch.setattr(sampling, "MAX_CALLS", 200)
    sampled = capture(program).whatif(speedup={"work": 2})
    assert sampled.replayed_share < 0.3 < whole.replayed_share
    assert sampled.predicted_ns == pytest.approx(whole.predicted_ns, rel=0.005)


@pytest.mark.parametrize(
    ("change", "choice"),
    [
        ({"fix": "absent"}, "launch-bound"),
        ({"speedup": {"absent": 2}}, "work_tail"),
        ({"remove": "absent"}, "cudaLaunchKernel"),
    ],
)
def test_what_matches_nothing_lists_the_choices(capture, change, choice):
    with pytest.raises(gpuwhy.GpuwhyError, match=choice):
        capture(steady()).whatif(**change)


@given(machines())
def test_no_change_replays_the_recorded_time(capture, machine):
    found = capture(machine).whatif()
    assert found.predicted_ns == found.baseline_ns == pytest.approx(found.recorded_ns, rel=0.01)
