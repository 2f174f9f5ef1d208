"""A gate on damaged, thin or unfit evidence is exit 2 with the reason, in `check` and on both sides of `compare`."""

import gzip
import json
import shutil
import zipfile

import pytest

from gpuwhy.model.units import MS
from gpuwhy.simulate.program import Program
from tests.support import kineto, recording, texts
from tests.support.programs import loop, steady
from tests.support.ranks import job
from tests.support.recording import PID, at, state

WORKER = 11


@pytest.fixture
def gates(cli):
    """The exit codes of each gate on a capture beside a sound one, and what they all said."""

    def run(capture, sound=None, measure="mean"):
        done = [cli("check", capture, "--max", f"{measure}=10s")]
        for pair in ((sound or capture, capture), (capture, sound or capture)):
            done.append(cli("compare", *pair, "--fail-above", "50%", "--on", measure))
        return {each.code for each in done}, [each.err for each in done]

    return run


def is_refused(found, words):
    codes, errors = found
    return codes == {2} and all(words in each for each in errors)


def calls(name, count=40, thread=PID, period_ms=10):
    """A host log, in which a function runs for the last 2 ms of each period."""
    log = [["N", 1, f"{name} (app.py:3)"]]
    for index in range(1, count + 1):
        log += [["B", thread, at(period_ms * index - 2), 1], ["E", thread, at(period_ms * index)]]
    return log


def in_own_loop(log):
    return [["N", 2, "while True (app.py:9)"], ["B", PID, at(0), 2], *log, ["E", PID, at(401)]]


def waits(call, tid=PID):
    return "".join(
        state(10 * n + 2, call, tid=tid) + state(10 * n + 10, "running", tid=tid) for n in range(40)
    )


ACCEPTED = f"{at(5)} {PID} accepted\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kept", [0.001, 0.1, 0.5, 0.9, 0.999])
def test_a_trace_cut_at_any_point(gates, tmp_path, pack, kept):
    whole = kineto.write(tmp_path / "whole.json", kineto.training(100))
    packed = pack(whole.read_bytes())
    (tmp_path / "cut").write_bytes(packed[: int(len(packed) * kept) - 8 * (kept > 0.99)])
    assert is_refused(gates(tmp_path / "cut", whole), "cut")


@pytest.mark.parametrize("suffix", ["sqlite", "gpuwhy"])
@pytest.mark.parametrize("kept", [0.5, 0.99])
def test_a_database_or_a_saved_file_that_is_cut(gates, cli, saved, tmp_path, suffix, kept):
    whole = saved(steady())
    if suffix == "gpuwhy":
        cli("save", whole, "-o", whole := tmp_path / "whole.gpuwhy")
    (tmp_path / "part").write_bytes(whole.read_bytes()[: int(whole.stat().st_size * kept)])
    assert is_refused(gates(tmp_path / "part", whole), "cut short")
    assert gates(whole)[0] == {0}


def test_a_cut_is_remembered_in_pieces_and_when_saved(gates, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "1000")
    whole = kineto.write(tmp_path / "whole.json", kineto.training(600))
    (part := tmp_path / "part.json").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    cli("save", part, "-o", tmp_path / "part.gpuwhy")
    assert is_refused(gates(part, whole), "cut short") and is_refused(
        gates(tmp_path / "part.gpuwhy"), "cut short"
    )
    assert gates(whole)[0] == {0}


def test_a_log_that_is_cut_or_has_few_samples(cli, tmp_path):
    def check(text):
        (tmp_path / "log").write_text(text)
        return cli("check", tmp_path / "log", "--max", "memory=9GB")

    line = texts.nano_line()
    assert [check(each).code for each in (line * 9, line * 9 + "```", line * 9 + line[:40], line)] == [
        0,
        0,
        2,
        2,
    ]
    assert "1 sample of the memory" in check(line).err


def test_trtexec_passes_unless_it_failed_or_its_count_is_unknown(gates, tmp_path):
    latency = "Latency: min = 1 ms, max = 2.2 ms, mean = 2 ms, median = 2 ms, percentile(99%) = 2.1 ms"
    summary = f"=== Performance summary ===\nThroughput: 500 qps\n{latency}\n"
    (log := tmp_path / "log").write_text(summary)
    assert is_refused(gates(log), "noise is unknown")
    log.write_text(summary + "Total Host Walltime: 3 s\n")
    assert gates(log)[0] == gates(log, measure="p99")[0] == {0}
    log.write_text(log.read_text() + "&&&& FAILED TensorRT.trtexec # trtexec\n")
    assert is_refused(gates(log), "its run failed")


@pytest.mark.parametrize(("measure", "least"), [("mean", 5), ("median", 5), ("max", 5), ("p99", 100)])
def test_each_measure_needs_enough_iterations(gates, tmp_path, measure, least):
    one, few, enough = (
        kineto.write(tmp_path / f"{n}.json", kineto.training(n)) for n in (1, least - 1, least)
    )
    assert is_refused(gates(one, enough, measure), "1 steady iteration,")
    assert is_refused(gates(few, enough, measure), f"needs {least}")
    assert gates(enough, measure=measure)[0] == {0}


def test_two_slow_iterations_are_no_gain_over_many(cli, saved):
    def run(count, ns):
        return saved(loop(lambda p, _: (p.launch("k", ns), p.sync()), count, name=None))

    done = cli("compare", run(2000, MS), run(2, 3_400_000), "--fail-above", "10%")
    assert done.code == 2 and "less time" not in done.words


def test_launches_whose_work_was_lost(gates, saved):
    lossy = steady(count=40)
    del lossy.machine.tables["CUPTI_ACTIVITY_KIND_KERNEL"][40:]
    assert is_refused(gates(saved(lossy), saved(steady(count=40))), "work is missing")


@pytest.mark.parametrize(("exit_code", "code"), [(0, 0), (None, 0), (130, 0), (1, 2), (137, 2), (139, 2)])
def test_a_crash_is_refused_and_a_ctrl_c_is_not(gates, tmp_path, exit_code, code):
    sound = recording.write(tmp_path / "sound.gpuwhy", 401, calls("step"))
    ended = recording.write(tmp_path / "ended.gpuwhy", 401, calls("step"), exit_code=exit_code)
    codes, errors = gates(ended, sound)
    assert codes == {code} and all((f"exit code {exit_code}" in each) == bool(code) for each in errors)


def test_unrelated_programs(cli, saved, tmp_path):
    on_host = [recording.write(tmp_path / f"{name}.gpuwhy", 401, calls(name)) for name in ("step", "render")]
    for pair in ([saved(steady()), saved(steady(MS, kernel="other"))], on_host):
        done = cli("compare", *pair, "--fail-above", "10%")
        assert done.code == 2 and "unrelated" in done.err and cli("compare", *pair).code == 0


def test_a_kernel_that_moved_or_has_new_company_is_of_the_same_program(cli, saved):
    def run(*kernels):
        return saved(loop(lambda p, _: ([p.launch(each, MS) for each in kernels], p.sync())))

    before = run("nvkernel_solve_F1L20_2")
    afters = run("nvkernel_solve_F1L27_2"), run("nvkernel_solve_F1L20_2", *"abcd")
    assert [cli("compare", before, each, "--fail-above", "10%").code for each in afters] == [0, 1]


@pytest.mark.parametrize(
    ("log", "states", "is_server"),
    [
        pytest.param(calls("infer"), waits("epoll_wait") + ACCEPTED, True, id="handlers of an event loop"),
        pytest.param(calls("infer"), waits("poll", WORKER) + ACCEPTED, True, id="handlers of a pool"),
        pytest.param(
            [
                *calls("infer"),
                ["A", 99, PID],
                ["T", 99, "task Server.serve"],
                ["H", 99, at(1), at(1), 0, 1, 0, 0],
            ],
            "",
            True,
            id="uvicorn",
        ),
        pytest.param(in_own_loop(calls("infer")), waits("recv") + ACCEPTED, True, id="a loop over a socket"),
        pytest.param(calls("request"), "", True, id="marked requests"),
        pytest.param(calls("on_image"), waits("poll"), False, id="a camera's callback"),
        pytest.param(
            in_own_loop(calls("infer")), waits("select") + ACCEPTED, False, id="a camera with a preview"
        ),
        pytest.param(
            in_own_loop(calls("step")), waits("epoll_wait", WORKER) + ACCEPTED, False, id="training"
        ),
    ],
)
def test_only_a_server_is_refused_for_its_sockets(gates, tmp_path, log, states, is_server):
    found = gates(recording.write(tmp_path / "run.gpuwhy", 401, log, states))
    assert is_refused(found, "gaps between requests") if is_server else found[0] == {0}


@pytest.mark.parametrize(("wait", "code"), [("epoll_wait", 2), ("poll", 0)])
def test_a_server_under_nsys_alone(gates, saved, wait, code):
    (p := Program()).os_call("accept4", MS)
    loop(lambda p, _: (p.os_call(wait, 9 * MS), p.launch("k", MS), p.sync()), 30, None, p)
    assert gates(saved(p))[0] == {code}


def test_an_archive_in_an_archive_is_named_and_bars_a_gate(cli, tmp_path):
    inner = shutil.make_archive(str(tmp_path / "inner"), "zip", job(tmp_path / "job", 2))
    with zipfile.ZipFile(outer := tmp_path / "outer.zip", "w") as archive:
        archive.write(inner, "inner.zip")
    assert "inner.zip is an archive" in cli("report", outer).err
    with zipfile.ZipFile(outer, "a") as archive:
        archive.write(tmp_path / "job/trace1.json", "trace.json")
    assert "inner.zip is an archive" in cli("report", outer).words
    assert cli("check", outer, "--max", "mean=1s").code == 2


def test_the_json_of_a_refusal_has_the_reason(cli, saved):
    done = cli("check", saved(steady()), "--max", "p99=1s", "--max", "mean=1s", "--json")
    found = json.loads(done.out)
    assert (done.code, found["passed"], found["outcome"]) == (2, False, "undecided")
    assert [(each["outcome"], len(each["reasons"])) for each in found["checks"]] == [
        ("undecided", 1),
        ("passed", 0),
    ]
