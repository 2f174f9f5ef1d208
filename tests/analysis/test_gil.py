"""Two workers take turns with the GIL, and keep a loader from it for so long that it is never ahead of them."""

import numpy as np
import pytest

import gpuwhy
from gpuwhy.model.trace import HandoffKind
from tests.support import by, recording
from tests.support.recording import state

LOADER, WORKERS, JOBS = 10, (11, 12), 1
ITEMS, PERIOD_MS, TURN_MS, SEEN_AFTER_MS = 40, 16, 4, 2
_REGULAR = np.arange(ITEMS + 4) * PERIOD_MS
_UNEVEN = np.cumsum(np.random.default_rng(0).uniform(0.7, 1.3, len(_REGULAR))) * PERIOD_MS


def uneven(ms):
    """A loader that keeps exact time would be taken to follow a timer."""
    return float(np.interp(ms, _REGULAR, _UNEVEN))


def at(ms):
    return recording.at(uneven(ms))


def _loading(now):
    put = now + PERIOD_MS
    log = [["B", LOADER, at(now), 1], ["E", LOADER, at(put - 0.1)]]
    log.append(["H", LOADER, at(put - 0.1), at(put), HandoffKind.PUT, JOBS, 4, 0])
    return log, [(now, "nanosleep", LOADER), (now + 3, "gil", LOADER), (put - 0.2, "running", LOADER)]


def _working(now, worker):
    done = now + 2 * PERIOD_MS - 1
    log = [["H", worker, at(now - 1), at(now), HandoffKind.GET, JOBS, 4, 0]]
    log += [["B", worker, at(now), 2], ["E", worker, at(done)]]
    changes = []
    for turn in range(now, done, TURN_MS):
        is_its_turn = turn // TURN_MS % 2 == worker % 2
        changes.append((turn + 0.1, "running", worker) if is_its_turn else (turn - 0.1, "gil", worker))
        # A sample takes the GIL from its holder, and so comes between two turns.
        log.append(["L", worker, at(turn), 3, int(not is_its_turn)])
    return log, [*changes, (done, "futex", worker)]


@pytest.fixture
def contended(tmp_path):
    log = [["N", 1, "load (app.py:3)"], ["N", 2, "suppress (app.py:8)"], ["N", 3, "app.py(11): suppress"]]
    states = ""
    for number in range(ITEMS):
        now = number * PERIOD_MS
        for lines, changes in (_loading(now), _working(now + PERIOD_MS, WORKERS[number % 2])):
            log += lines
            states += "".join(state(uneven(ms) + SEEN_AFTER_MS, name, tid=tid) for ms, name, tid in changes)
    return gpuwhy.open(recording.write(tmp_path / "run.gpuwhy", _UNEVEN[-1], log, states))


def test_the_stage_that_holds_it_sets_the_pace_and_not_the_one_that_starves(contended):
    found = contended.report().to_dict()
    assert [name for name, each in by(found["stages"]).items() if each["sets_pace"]] == ["suppress"]
    assert (found["findings"][0]["id"], found["bottleneck"]["name"]) == ("lock-contention", "suppress")


def test_the_line_that_holds_it_is_named(contended):
    assert contended.report().to_dict()["bottleneck"]["line"] == 11


def test_without_it_the_workers_run_at_once(contended):
    result = contended.whatif(fix="lock-contention")
    assert result.predicted_ns == pytest.approx(result.baseline_ns / 2, rel=0.15)
