"""A capture that is read in pieces gives the answers of the whole."""

import threading

import pytest

import gpuwhy
from gpuwhy.model.trace import TABLES as EVENT_TABLES
from gpuwhy.model.units import MS, US
from gpuwhy.readers import load
from gpuwhy.simulate.program import Program
from gpuwhy.store import entries
from tests.support import kineto, nvprof
from tests.support.optional import real
from tests.support.programs import loop, steady

SUMS = (
    "name",
    "kind",
    "api",
    "count",
    "total_ns",
    "min_ns",
    "max_ns",
    "bytes",
    "gpu_ns",
    "waited_for_gpu_ns",
)
TABLES = ("kernels", "api", "transfers", "ranges", "waits")


def frames(count=900, name="frame"):
    """Start-up, and then frames of varying length, with a copy and a stream that runs ahead."""
    program = Program()
    program.call("cudaMalloc", 300 * MS)

    def body(p, index):
        p.cpu((200 + index % 7 * 10) * US)
        p.copy("HtoD", 100 * US, 7, False)
        p.launch("first", (500 + index % 5 * 20) * US)
        p.launch("beside", 300 * US, 8)
        p.launch("second", 50 * US)
        p.sync()

    return loop(body, count, name, program)


def waits_first():
    """Most of each pass, with a wait in it, comes before its first kernel."""

    def body(p, _):
        p.copy("HtoD", 100 * US, 7, False)
        p.sync()
        p.cpu(2 * MS)
        p.copy("HtoD", 100 * US, 7, False)
        p.sync()
        p.launch("work", 200 * US)
        p.copy("DtoH", 50 * US, 7, False)
        p.sync()

    return loop(body, 700, None)


@pytest.fixture
def both(monkeypatch):
    """A file as one capture, and in pieces of 500 events."""

    def opened(path, **options):
        monkeypatch.delenv("GPUWHY_MAX_EVENTS", raising=False)
        whole = gpuwhy.open(path, **options)
        monkeypatch.setenv("GPUWHY_MAX_EVENTS", "3000")
        return whole, gpuwhy.open(path, **options)

    return opened


def sums(report):
    rows = {table: [[row.get(key) for key in SUMS] for row in report[table]] for table in TABLES}
    return rows, report["window"], report["time"], report["devices"]


def tops(report):
    entries = report["ledger"]["entries"]
    return {
        each["kind"]: each["share"] for each in entries if each["parent"] is None and each["share"] > 0.02
    }


@pytest.mark.parametrize("kind", ["named", "unnamed", "waits first", "pytorch", "nvprof"])
def test_pieces_give_the_same_answer_as_the_whole(both, saved, tmp_path, kind):
    path = {
        "named": lambda: saved(frames()),
        "unnamed": lambda: saved(frames(name=None)),
        "waits first": lambda: saved(waits_first()),
        "pytorch": lambda: kineto.write(tmp_path / "trace.json", kineto.training(600)),
        "nvprof": lambda: nvprof.steady_loop(tmp_path / "run.nvvp"),
    }[kind]()
    whole, pieces = (each.report().to_dict() for each in both(path))
    assert whole["sample"] is None
    assert pieces["sample"]["pieces"] >= 8
    assert sums(pieces) == sums(whole)
    for field in ("iterations", "phases", "calls_per_iteration", "threads", "host"):
        assert pieces[field] == whole[field]
    assert pieces["bottleneck"]["kind"] == whole["bottleneck"]["kind"]
    assert tops(pieces) == pytest.approx(tops(whole), abs=0.005)
    ours, theirs = pieces["findings"][0], whole["findings"][0]
    assert ours["id"] == theirs["id"]
    for field in ("cost_ns", "saving_ns"):
        assert (ours[field] or 0) == pytest.approx(theirs[field] or 0, rel=0.03)
    assert "in-pieces" in [each["id"] for each in pieces["notices"]]


@pytest.mark.parametrize("most_events", range(2400, 6000, 300))
def test_where_the_pieces_are_cut_changes_nothing(saved, tmp_path, monkeypatch, most_events):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", str(most_events))
    assert gpuwhy.open(saved(frames(name=None))).report().iterations["count"] == 900
    events = [each for at in range(3000) for each in kineto.launch("work", 100 * at, 50, at % 100 + 1)]
    assert "gpu-lags" not in gpuwhy.open(kineto.write(tmp_path / "t.json", events)).report().notices["id"]


def loading(program, reads):
    for index in range(reads):
        program.os_call("read", (20 + index % 7) * US)
        program.cpu(30 * US)


def slow_start(slow_calls):
    """Each of the calls lies in a piece of its own, before the loop."""
    program = Program()
    program.call("cudaMalloc", 200 * MS)
    for name in slow_calls:
        loading(program, 600)
        program.call(name, 60 * MS)
        for _ in range(4):
            program.call(name, 10 * US)
    loading(program, 100)
    return loop(lambda p, _: (p.launch("work", MS), p.sync()), 900, program=program)


@pytest.mark.parametrize(
    ("slow_calls", "startup_ms"),
    [(["cudaFree", "cudaMalloc"], 320), (["cudaMalloc"] * 7, 200)],
    ids=["libraries that initialise", "too many to be libraries"],
)
def test_start_up_is_judged_for_the_whole_run(both, saved, slow_calls, startup_ms):
    whole, pieces = (each.report().to_dict() for each in both(saved(slow_start(slow_calls))))
    assert pieces["time"]["startup"] == startup_ms * MS
    assert sums(pieces) == sums(whole)


def test_a_slow_launch_is_start_up_only_if_no_earlier_piece_ran_that_kernel(both, saved):
    def body(p, index):
        if index in (5, 400, 800):
            p.launch("rare" if index < 800 else "new", 10 * US, call_ns=5 * US if index == 5 else 30 * MS)
        p.launch("work", MS)
        p.sync()

    whole, pieces = (each.report().to_dict() for each in both(saved(loop(body, 1000))))
    assert [row["startup_count"] for row in pieces["waits"] if row["startup_count"]] == [1]
    assert sums(pieces) == sums(whole)


@pytest.mark.parametrize("window", ["steady", "last", (400 * MS, 410 * MS), (350 * MS + 1, 1000 * MS + 7)])
def test_a_window_has_the_totals_that_it_has_in_the_whole(both, saved, window):
    whole, pieces = (each.report(window).to_dict() for each in both(saved(frames())))
    assert sums(pieces) == sums(whole)


def test_the_call_tree_adds_up_under_a_range_that_spans_every_piece(both, saved):
    program = Program()
    with program.range("epoch"):
        loop(lambda p, _: (p.launch("work", MS), p.sync()), 1200, program=program)
    whole, pieces = (each.report().to_dict() for each in both(saved(program)))
    assert pieces["call_tree"] == whole["call_tree"]
    assert sums(pieces) == sums(whole)


def test_a_prediction_is_scaled_to_the_run_and_says_what_was_replayed(both, saved):
    whole, pieces = (each.whatif(speedup={"first": 2}) for each in both(saved(frames())))
    assert pieces.run_baseline_ns == whole.run_baseline_ns
    assert pieces.run_predicted_ns == pytest.approx(whole.run_predicted_ns, rel=0.01)
    assert pieces.predicted_ns == pytest.approx(whole.predicted_ns, rel=0.01)
    assert any("replay of the stretch" in note for note in pieces.notes)


def test_a_run_that_changes_says_how_much_of_it_the_diagnosis_holds_for(both, saved):
    def body(p, index):
        p.cpu(0 if index < 900 else MS)
        p.launch("work", MS if index < 900 else 50 * US)
        p.sync()

    report = both(saved(loop(body, 1500)))[1].report()
    assert report.sample["like_share"] == pytest.approx(0.6, abs=0.08)
    assert report.bottleneck["kind"] == "gpu"
    assert "is like that stretch" in report.verdict
    assert "diagnoses the longest that is not" in " ".join(report.notices["text"])


def test_each_of_two_loops_can_be_chosen(both, saved):
    program = loop(lambda p, _: (p.launch("train", 2 * MS), p.sync()), 700, "train_step")
    loop(lambda p, _: (p.launch("evaluate", MS), p.sync()), 600, "eval_step", program)
    for number, count in ((1, 700), (2, 600)):
        whole, pieces = (each.report().iterations for each in both(saved(program), loop=number))
        assert (pieces["count"], pieces["median_ns"]) == (count, whole["median_ns"])


def test_a_gpu_that_lags_by_more_than_a_piece_is_noted_and_its_time_is_still_exact(both, saved):
    path = saved(loop(lambda p, _: p.launch("work", MS), 3000, None))
    whole, pieces = (each.report().to_dict() for each in both(path))
    assert "gpu-lags" in [each["id"] for each in pieces["notices"]]
    assert (pieces["time"], sums(pieces)[0]["kernels"]) == (whole["time"], sums(whole)[0]["kernels"])


def test_work_that_runs_long_after_the_next_piece_is_noted_too(both, saved):
    program = Program()
    program.launch("first", 300 * MS)
    with program.range("second step"):
        program.launch("second", MS)
    loading(program, 3700)
    program.sync()
    assert "gpu-lags" in [each["id"] for each in both(saved(program))[1].report().to_dict()["notices"]]


def test_ids_that_repeat_are_no_sign_of_a_gpu_that_lags(both, tmp_path):
    events = [each for at in range(2000) for each in kineto.launch("work", 100 * at, 50, at % 100 + 1)]
    whole, pieces = (each.report().to_dict() for each in both(kineto.write(tmp_path / "trace.json", events)))
    assert sums(pieces) == sums(whole)
    assert "gpu-lags" not in [each["id"] for each in pieces["notices"]]


def test_a_trace_with_more_memory_events_than_are_held_at_once_keeps_its_operators(both, tmp_path):
    start = 1_700_000_000_000_000
    args = {"Addr": 512, "Bytes": 8, "Total__Allocated": 8, "Device__Type": 1}
    blocks = [
        kineto.event("cpu_instant_event", "[memory]", start + at, 0, **args) | {"ph": "i"}
        for at in range(1500)
    ]
    path = kineto.write(tmp_path / "trace.json", blocks + kineto.training(300, start))
    whole, pieces = (each.report().to_dict() for each in both(path))
    assert (sums(pieces), pieces["iterations"]["count"]) == (sums(whole), 300)


def test_a_run_with_only_os_calls_lasts_as_long_as_they_do(both, saved):
    program = Program()
    loading(program, 2000)
    program.os_call("read", MS, ("read", "load_weights", "main"))
    program.os_call("poll", 500 * MS)
    for capture in both(saved(program)):
        window = capture.report().window
        assert window["end_ns"] - window["start_ns"] == pytest.approx(607 * MS, abs=MS)


def test_saving_keeps_every_event(both, saved, tmp_path):
    whole, pieces = both(saved(frames()))
    pieces.save(tmp_path / "run.gpuwhy")
    assert sums(gpuwhy.open(tmp_path / "run.gpuwhy").report().to_dict()) == sums(whole.report().to_dict())


def test_later_commands_read_the_pieces_from_the_cache(both, saved, monkeypatch):
    monkeypatch.setattr(entries, "CACHED_FROM_BYTES", 0)
    before = set(threading.enumerate())
    whole, pieces = both(path := saved(steady(count=1001)))
    first = pieces.report().to_dict()
    for writer in set(threading.enumerate()) - before:
        writer.join()
    monkeypatch.setattr(load, "read", lambda *_: pytest.fail("The file was read again."))
    again = gpuwhy.open(path)
    assert again.report().to_dict() == first
    assert sums(again.report("last").to_dict()) == sums(whole.report("last").to_dict())


def test_a_limit_that_is_no_number_is_refused(cli, saved, monkeypatch):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "many")
    done = cli("report", saved(steady()))
    assert (done.code, "GPUWHY_MAX_EVENTS is 'many'" in done.err) == (2, True)


def test_a_long_stretch_of_host_code_does_not_hide_the_gpus_work(saved, monkeypatch):
    program = Program()
    program.call("cudaMalloc", MS)
    for index in range(6000):
        program.os_call("read", (20 + index % 7) * US)
        program.cpu(500 * US)
    program.launch("solve", 300 * MS)
    program.sync()
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "3000")
    found = gpuwhy.open(saved(program)).report().to_dict()
    assert found["sample"] and "no GPU work" not in found["verdict"]
    assert not {"no-cuda", "no-gpu-work"} & {each["id"] for each in found["notices"]}


def test_one_step_that_is_too_long_to_analyse_at_once_is_diagnosed_where_the_gpu_works(both, tmp_path):
    events = [kineto.event("user_annotation", "ProfilerStep#1", 0, 100_000)]
    events += [kineto.event("cpu_op", "aten::resize", 10 * index, 5 + index % 4) for index in range(6000)]
    events += kineto.launch("solve", 60_000, 39_000, 1)
    whole, pieces = (each.report() for each in both(kineto.write(tmp_path / "trace.json", events)))
    assert pieces.iterations["count"] == whole.iterations["count"] == 1
    assert "solve" in pieces.verdict and "no GPU work" not in pieces.verdict
    assert pieces.sample["like_share"] == pytest.approx(0.45, abs=0.06)


def test_work_that_was_launched_before_the_diagnosed_stretch_still_keeps_the_gpu_busy(both, saved):
    program = Program()
    program.call("cudaMalloc", MS)
    for name in "abcdefghijklmnopqrst":
        program.launch(name, 10 * MS)
    loading(program, 3700)
    program.sync()
    whole, pieces = (each.report() for each in both(saved(program)))
    assert pieces.sample["start_ns"] > 10 * MS
    assert pieces.bottleneck["kind"] == whole.bottleneck["kind"] == "gpu"


def test_start_up_that_spans_pieces_without_gpu_work_is_found_and_priced(both, saved):
    whole, pieces = both(saved(slow_start(["cudaFree"])))
    costs = [
        [row["cost_ns"] for row in each.report().to_dict()["findings"] if row["id"] == "startup"]
        for each in (whole, pieces)
    ]
    assert costs == [[260 * MS]] * 2
    assert pieces.whatif("startup").run_predicted_ns == pytest.approx(
        whole.whatif("startup").run_predicted_ns, rel=0.01
    )


def layered(steps, layers):
    """Each step is longer than a piece, and is itself a loop."""

    def body(p, _):
        p.copy("HtoD", MS, 7, False)
        for _ in range(layers):
            p.launch("attention", 100 * US)
            p.launch("feed_forward", 200 * US)
        p.sync()

    return loop(body, steps, "step")


def launch_bound(steps, layers, name):
    """The GPU keeps up, so the layers follow each other without a break, even from step to step."""

    def body(p, _):
        p.copy("HtoD", 100 * US, 7, False)
        for _ in range(layers):
            p.launch("attention", 3 * US)
            p.launch("feed_forward", 4 * US)
        p.launch("head", 300 * US)
        p.copy("DtoH", 10 * US, 7, False)
        p.sync()

    return loop(body, steps, name)


def answers(capture):
    return capture.report().to_dict(), capture.whatif(speedup={"attention": 2}).to_dict()


def test_a_capture_that_fits_is_analysed_whole_if_its_pieces_hold_few_iterations(both, saved):
    whole, spooled = both(saved(layered(steps=5, layers=130)))
    assert spooled._loaded.is_long
    assert answers(spooled) == answers(whole)
    assert b"".join(spooled._page_data(None)) == b"".join(whole._page_data(None))


def test_a_capture_that_fits_keeps_its_pieces_if_one_loop_fills_them(saved, monkeypatch):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "18000")
    found = gpuwhy.open(saved(frames())).report().to_dict()
    assert (found["sample"]["events"] < 18000, found["iterations"]["count"]) == (True, 900)
    assert "long-iterations" not in [each["id"] for each in found["notices"]]


def test_a_capture_that_fits_is_analysed_whole_if_unnamed_passes_differ(saved, monkeypatch):
    path = saved(launch_bound(steps=21, layers=175, name=None))
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "16000")
    spooled = gpuwhy.open(path)
    assert (spooled._loaded.is_long, spooled.report().iterations["count"]) == (True, 21)


@pytest.mark.parametrize(("steps", "layers", "name"), [(12, 300, "step"), (47, 75, None)])
def test_steps_are_found_when_one_piece_shows_only_their_layers(saved, monkeypatch, steps, layers, name):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "6000")
    assert gpuwhy.open(saved(launch_bound(steps, layers, name))).report().iterations["count"] == steps


def test_layers_that_are_taken_for_the_loop_are_said_to_be_in_doubt(saved, monkeypatch):
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", "6000")
    report = gpuwhy.open(saved(launch_bound(steps=12, layers=300, name=None))).report()
    assert "long-iterations" in report.notices["id"]


def test_one_that_does_not_fit_says_that_its_iterations_are_in_doubt(both, saved):
    _, pieces = both(saved(layered(steps=12, layers=130)))
    assert "long-iterations" in pieces.report().notices["id"]


@pytest.mark.parametrize("name", ["xavier_darknet", "two_gpus_trimmed", "nanoseconds", "streams_then_graph"])
def test_real_captures_that_pieces_would_misread_get_the_answer_of_the_whole(name, monkeypatch):
    whole = gpuwhy.open(*real(name))
    trace = whole._run.trace
    monkeypatch.setenv("GPUWHY_MAX_EVENTS", str(2 * sum(len(getattr(trace, each)) for each in EVENT_TABLES)))
    spooled = gpuwhy.open(*real(name))
    assert spooled._loaded.is_long
    assert spooled.report().to_dict() == whole.report().to_dict()


@pytest.mark.parametrize("offset_ms", [5, -5, 400, -400, 278_000, -278_000])
@pytest.mark.parametrize("name", ["frame", None])
def test_a_gpu_clock_with_an_offset_is_corrected_in_every_piece(both, saved, offset_ms, name):
    program = frames(name=name)
    for table in ("KERNEL", "MEMCPY"):
        for row in program.machine.tables[f"CUPTI_ACTIVITY_KIND_{table}"]:
            row["start"], row["end"] = row["start"] + offset_ms * MS, row["end"] + offset_ms * MS
    whole, pieces = (each.report().to_dict() for each in both(saved(program)))
    assert (sums(pieces), pieces["iterations"]) == (sums(whole), whole["iterations"])
    assert [each for each in pieces["notices"] if each["id"] != "in-pieces"] == whole["notices"]
