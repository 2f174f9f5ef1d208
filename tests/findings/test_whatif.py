import pytest
from hypothesis import given

import gpuwhy
from gpuwhy.analysis.replay import sampling
from gpuwhy.model.units import MS, US
from gpuwhy.simulate.detector import detector
from gpuwhy.simulate.program import Program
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


def two_workers(kernel_ns, locked):
    """Each prepares for a while, infers, and fetches the result. Nothing records a wait for the lock."""
    first = Program()
    workers, released = [first, Program(first.machine, tid=101)], 0
    for index in range(40):
        p, stream = workers[index % 2], 8 + index % 2
        p.cpu(MS)
        p.copy("HtoD", 10**6, stream=stream, wait=False)
        p.now = max(p.now, released + 50 * US) if locked else p.now + 25 * MS + index % 7 * MS
        with p.range("infer"):
            p.launch("net", kernel_ns, stream)
            p.sync(stream)
        released = p.now
        p.copy("DtoH", 10**7, stream=stream, wait=False)
        p.sync(stream)
    return first


def test_an_unrecorded_wait_for_a_lock_is_not_taken_for_host_code(capture):
    found = capture(two_workers(20 * MS, locked=True)).whatif(speedup={"net": 4})
    real = capture(two_workers(5 * MS, locked=True)).report().iterations["mean_ns"]
    assert found.predicted_ns == pytest.approx(real, rel=0.05)
    assert found.critical_path["name"][0] == "net"
    assert "taken to wait for that one" in found.notes[0]
    assert found.high_ns >= found.baseline_ns


def test_threads_that_work_by_themselves_are_not_taken_to_wait(capture):
    found = capture(two_workers(4 * MS, locked=False)).whatif(speedup={"net": 4})
    assert found.critical_path["name"][0] == "host code"
    assert not any("taken to wait" in note for note in found.notes)
