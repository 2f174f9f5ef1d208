"""A client that looks for its reply every 10 ms, so that its pace is a whole number of tries."""

import math

import pytest

import gpuwhy
from gpuwhy.model.trace import HandoffKind
from gpuwhy.model.units import MS
from tests.support import recording
from tests.support.recording import at

CLIENT, SERVER, REQUESTS, REPLIES = 10, 11, 1, 2
POLL_MS, STEP_MS = 10, 0.01


@pytest.fixture
def polled(tmp_path):
    def record(infer_ms):
        log = [["N", 1, "fetch (app.py:9)"], ["N", 2, "infer (app.py:3)"]]
        tries, now, idle_since = math.ceil(infer_ms / POLL_MS), 1, 0
        for _ in range(40):
            sent, began, got = now + STEP_MS, now + 2 * STEP_MS, now + tries * POLL_MS
            done = began + infer_ms
            log += [
                ["H", CLIENT, at(now), at(sent), HandoffKind.PUT, REQUESTS, 0, 0],
                ["H", SERVER, at(idle_since), at(began), HandoffKind.GET, REQUESTS, 0, 0],
                ["B", SERVER, at(began), 2],
                ["E", SERVER, at(done)],
                ["H", SERVER, at(done), at(done + STEP_MS), HandoffKind.PUT, REPLIES, 0, 0],
                ["B", CLIENT, at(sent), 1],
                ["H", CLIENT, at(sent), at(got), HandoffKind.GET, REPLIES, 0, tries],
                ["E", CLIENT, at(got)],
            ]
            now, idle_since = got + STEP_MS, done + STEP_MS
        return gpuwhy.open(recording.write(tmp_path / "run.gpuwhy", now, log))

    return record


@pytest.mark.parametrize(("infer_ms", "pace_ms"), [(21, 30), (19, 20), (11, 20), (5, 10)])
def test_a_faster_server_saves_only_whole_tries(polled, infer_ms, pace_ms):
    predicted_ns = polled(24).whatif(speedup={"infer": 24 / infer_ms}).predicted_ns
    assert predicted_ns == pytest.approx(pace_ms * MS, rel=0.02)


def test_blocking_saves_the_lateness_whatever_the_period(polled):
    assert polled(24).whatif(fix="polling").predicted_ns == pytest.approx(24 * MS, rel=0.02)
    both = polled(24).whatif(fix="polling", speedup={"infer": 2})
    assert both.predicted_ns == pytest.approx(12 * MS, rel=0.02)


@pytest.mark.parametrize(("infer_ms", "first"), [(21, "polling"), (23, "polling"), (28, "slow-stage")])
def test_polling_comes_first_unless_the_server_is_nearly_always_busy(polled, infer_ms, first):
    assert polled(infer_ms).report().to_dict()["findings"][0]["id"] == first
