"""The agent's samples of each thread's state."""

import pytest

import gpuwhy
from gpuwhy.model.units import MS
from tests.support import recording
from tests.support.recording import PID, at, state


@pytest.fixture
def off_core(tmp_path):
    def read(*lines):
        log = [["N", 1, "main"], ["B", PID, at(0), 1], ["E", PID, at(100)]]
        trace = gpuwhy.open(recording.write(tmp_path / "run.gpuwhy", 100, log, "".join(lines)))._run.trace
        table = trace.off_cpu
        rows = zip(table.name.tolist(), table.start.tolist(), table.end.tolist(), strict=True)
        return [(trace.names[name], start / MS, end / MS) for name, start, end in rows]

    return read


def test_without_a_counter_a_change_is_dated_half_a_period_before_it_was_seen(off_core):
    found = off_core(state(10, "gil"), state(22, "running"), state(30, "gil"), state(42, "running"))
    assert found == [("gil", 8, 20), ("gil", 28, 40)]


@pytest.mark.parametrize(("ran_ms", "woke", "blocked"), [(6, 21, 27), (10, 19, 29), (1, 22, 26)])
def test_the_time_between_waits_is_what_the_kernel_counted_as_far_as_the_samples_allow(
    off_core, ran_ms, woke, blocked
):
    lines = (
        state(10, "gil", 0, 0),
        state(22, "running", 0, 0),
        state(30, "gil", 0, ran_ms),
        state(42, "running", 0, 0),
    )
    assert off_core(*lines) == [("gil", 8, woke), ("gil", blocked, 40)]


def test_a_run_between_two_samples_is_not_lost(off_core):
    found = off_core(state(10, "futex", 0, 0), state(22, "futex", 0, 1), state(42, "running", 0, 0))
    assert found == [("futex", 8, 19.5), ("futex", 20.5, 40)]


def test_a_thread_waits_for_a_core_just_after_it_wakes(off_core):
    lines = (
        state(10, "gil", 0, 0),
        state(22, "running", 3, 0),
        state(30, "gil", 0, 5),
        state(42, "running", 0, 0),
    )
    assert off_core(*lines) == [("gil", 8, 20), ("ready", 20, 23), ("gil", 28, 40)]


def test_one_threads_counter_does_not_move_anothers_waits(off_core):
    lines = state(10, "gil", 0, 0), state(22, "running", 0, 0), state(30, "gil", 0, 1, tid=11)
    assert off_core(*lines, state(42, "running", 0, 0, tid=11)) == [("gil", 8, 20), ("gil", 28, 40)]
