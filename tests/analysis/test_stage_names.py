"""A script's loop takes items from a reader, and spends each pass in a function or in its own statements."""

import pytest

import gpuwhy
from gpuwhy.model.trace import HandoffKind
from tests.support import by, recording
from tests.support.recording import at

SCRIPT, READER, QUEUE, ITEMS, PERIOD_MS = 10, 11, 1, 30, 20


@pytest.mark.parametrize(("in_function_ms", "name"), [(7, "infer"), (1, "app.py")])
def test_samples_in_the_script_name_a_stage_only_if_no_function_holds_its_time(
    tmp_path, in_function_ms, name
):
    log = [["N", 1, "read (app.py:3)"], ["N", 2, "infer (app.py:8)"], ["N", 3, "app.py(20): <module>"]]
    log.append(["S", "app.py", "pass\n"])
    for now in range(0, ITEMS * PERIOD_MS, PERIOD_MS):
        put = now + PERIOD_MS - 1
        log += [["B", READER, at(now), 1], ["E", READER, at(put - 0.2)]]
        log.append(["H", READER, at(put - 0.1), at(put), HandoffKind.PUT, QUEUE, 4, 0])
        log.append(["H", SCRIPT, at(now + 7), at(put + 0.1), HandoffKind.GET, QUEUE, 4, 0])
        log += [["B", SCRIPT, at(put + 0.2), 2], ["E", SCRIPT, at(put + in_function_ms)]]
        log.append(["L", SCRIPT, at(put + 7.5), 3, 1])
    path = recording.write(tmp_path / "run.gpuwhy", (ITEMS + 1) * PERIOD_MS, log)
    assert list(by(gpuwhy.open(path).report().to_dict()["stages"])) == ["read", name]
