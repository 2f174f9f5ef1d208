import statistics

import pytest

import gpuwhy
from benchmarks.corpus.labels import LABELS, PAIRS
from benchmarks.corpus.scoring import faults, trial
from gpuwhy.model.units import MS, SECOND, US
from tests.support import by
from tests.support.optional import CORPUS, nsys, real, real_capture, real_report


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label.name)
def test_the_loop_and_the_first_finding(label):
    if real(label.name)[0].suffix == ".nsys-rep":
        nsys()
    assert faults(label, real_report(label.name)) == []


def test_predictions_against_the_measured_runs():
    real("mlp_eager")
    trials = {pair.title: trial(CORPUS, pair) for pair in PAIRS}
    assert [pair.title for pair in PAIRS if trials[pair.title].promises_gain != pair.gains] == []
    assert statistics.median(abs(trials[pair.title].miss) for pair in PAIRS if pair.gains) < 0.1
    assert [title[:5] for title, each in trials.items() if not each.is_in_range] in ([], ["Llama"])


@pytest.mark.parametrize(
    ("name", "counts", "medians"),
    [
        ("two_variants", [10, 10], [7.3 * MS, 5.1 * MS]),
        ("streams_then_graph", [1000, 1000], [16.4 * US, 6.14 * US]),
    ],
)
def test_two_loops_of_one_file(name, counts, medians):
    loops = real_report(name)["loops"]
    assert [each["count"] for each in loops] == counts
    assert [each["median_ns"] for each in loops] == pytest.approx(medians, rel=0.01)
    compared = gpuwhy.compare(*(gpuwhy.open(*real(name), loop=number) for number in (1, 2)))
    assert compared.change == pytest.approx(medians[1] / medians[0] - 1, abs=0.05)


def test_the_decode_loop_of_an_llm_is_bound_by_its_graph():
    found = real_capture("orin_llm").report()
    assert found.bottleneck["name"] == "CUDA graph 1"
    assert "graph CUDA graph 1" in " ".join(repr(found).split())


@pytest.mark.parametrize(
    ("name", "kind", "tokens"), [("sglang_prefill", "prefill", 15360), ("vllm_decode", "decode", 32)]
)
def test_a_cut_trace_of_one_step(name, kind, tokens):
    found = real_report(name)
    (only,) = found["iterations"]["classes"]
    assert (only["name"], only["tokens"]) == (kind, tokens)
    assert found["iterations"]["phases"]["startup"] == 0 and found["time"]["startup"] < MS
    assert "process" not in found["verdict"] + "".join(each["explanation"] for each in found["waits"])


def test_a_long_last_range_does_not_hide_a_gain():
    assert gpuwhy.compare(
        real_capture("resnet50_workers0"), real_capture("resnet50_long_last_step")
    ).significant


def test_no_fix_to_allocation_gets_below_the_kernels():
    result = real_capture("resnet18_no_pool").whatif("alloc-in-loop")
    assert 71 * MS <= result.floor_ns <= result.predicted_ns < 100 * MS


def test_a_long_pause_has_its_finding_and_the_profiler_is_no_saving():
    findings = by(real_report("nano_tensorrt_yolo")["findings"], "id")
    assert "pause lasts 40" in findings["setup-code"]["evidence"][0]
    assert findings["startup"]["saving_ns"] == pytest.approx(9.27 * SECOND, rel=0.01)
