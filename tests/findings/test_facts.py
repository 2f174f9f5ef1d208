"""Rules on networks, counters and boards: for each an input on which it fires, and a near miss."""

import json

import pytest

from gpuwhy.model.units import MS, US
from gpuwhy.simulate.program import Machine, Program
from tests.support import by, texts
from tests.support.programs import loop

REFORMAT = "Reformatting CopyNode for Input Tensor 0 to conv"
CASES = {
    "reformat-heavy": lambda bad: texts.profile(conv=1.0, **{REFORMAT: 0.3 if bad else 0.05}),
    "full-precision": lambda bad: texts.trtexec_log(precision="FP32", capability="8.7" if bad else "6.1"),
    "small-batch": lambda bad: texts.trtexec_log(batch=1 if bad else 16, a=0.02, b=0.03),
    "launch-bound": lambda bad: texts.trtexec_log(enqueue=1.9 if bad else 0.5),
    "dla-fallback": lambda bad: texts.profile(
        **{"x to nvm": 0.1, "{a,b}": 0.1, "y from nvm": 3} | ({"resize": 1} if bad else {})
    ),
    "memory-bound": lambda bad: texts.ncu_csv("65", "90" if bad else "40"),
    "low-clocks": lambda bad: texts.nano_line(mhz=230 if bad else 921) * 9,
    "throttled": lambda bad: (
        texts.nano_line(gpu=99) * 9 + texts.nano_line(gpu=99, degrees=88, mhz=700 if bad else 921) * 9
    ),
    "memory-pressure": lambda bad: (
        texts.nano_line() + texts.nano_line(ram=3800 if bad else 3000, swap=50) * 9
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_it_fires_and_a_near_miss_does_not(pasted, rule):
    found = by(pasted(CASES[rule](True))["findings"], "id")
    assert found[rule]["evidence"] and found[rule]["cost_ns"] > 0 and not found[rule]["minor"]
    assert rule not in by(pasted(CASES[rule](False))["findings"], "id")


def test_a_log_taken_under_a_replaying_profiler_gets_no_findings(pasted):
    report = pasted(
        '==PROF== Profiling "k" - 1: 0%....100% - 51 passes\n' + texts.trtexec_log(precision="FP32")
    )
    assert report["findings"] == [] and "not real" in report["verdict"]


def engine(layers, gpu="Simulated GPU", before=lambda p: None, **geometry):
    def body(p, _):
        with p.range("ExecutionContext::enqueue", "TensorRT"):
            for at, (layer, kernel, ns) in enumerate(layers):
                at and before(p)
                with p.range(layer, "TensorRT"):
                    p.launch(kernel, ns, **geometry)
        p.sync()

    return loop(body, name=None, program=Program(Machine(gpu_name=gpu)))


LAYERS = [(REFORMAT, "nchwToNhwc", 1 * MS), ("conv", "trt_volta_scudnn_128x64", 3 * MS)]


def test_layers_on_a_timeline_have_their_kernels_and_their_fixes_are_replayed(report):
    found = report(engine(LAYERS, blocks=2))
    layers = [
        (e["name"], e["count"], e["total_ns"], e["kernels"], e["type"], e["precision"])
        for e in found["layers"]
    ]
    assert layers == [
        ("conv", 12, 36 * MS, ["trt_volta_scudnn_128x64"], None, "FP32"),
        (REFORMAT, 12, 12 * MS, ["nchwToNhwc"], "Reformat", None),
    ]
    (network,) = found["networks"]
    assert (
        network["gpu_ns"] == 4 * MS
        and network["enqueue_ns"] < 20 * US < network["inference_ns"] - 3980 * US < 50 * US
    )
    findings = by(found["findings"], "id")
    assert findings["reformat-heavy"]["saving_per_iteration_ns"] == pytest.approx(MS, rel=0.02)
    assert findings["full-precision"]["saving_per_iteration_ns"] == pytest.approx(0.65 * 3 * MS, rel=0.02)
    assert "small-batch" in findings and "small-batch" not in by(report(engine(LAYERS))["findings"], "id")


def test_two_engines_are_told_apart(report):
    p = engine(LAYERS)
    with p.range("ExecutionContext::enqueue", "TensorRT"), p.range("other", "TensorRT"):
        p.launch("k", MS)
    found = report(p)
    assert [(each["name"], each["count"]) for each in found["networks"]] == [
        ("TensorRT engine 1", 12),
        ("TensorRT engine 2", 1),
    ]
    assert by(found["layers"], "name")["other"]["network"] == "TensorRT engine 2"


def with_dla(gpu, traced):
    """The second kernel of each inference is held back for 10 ms, as by a DLA."""
    spans = []

    def hold(p):
        start = p.machine.free_at[p.pid, 0, 7]
        spans.append((start + US, start + 10 * MS))
        p.machine.free_at[p.pid, 0, 7] = start + 10 * MS

    p = engine([("in to nvm", "toDla", 100 * US), ("out from nvm", "fromDla", 100 * US)], gpu, hold)
    kinds = {
        "tasks": ("task_begin", "task_end"),
        "native": ("task_begin", "task_end"),
        "jobs": ("nvdla_ftrace:job_submit", "nvdla_ftrace:job_timestamps"),
    }.get(traced, ())
    for number, kind in enumerate(kinds):
        p.add("GENERIC_EVENT_TYPES", typeId=number, nameId=kind)
        for at, field in enumerate(("class_id", "syncpt_thresh")):
            p.add("GENERIC_EVENT_TYPE_FIELDS", typeId=number, fieldIdx=at, fieldNameId=field)
    for job, (start, end) in enumerate(spans if traced else ()):
        first = second = f'{{"class_id": "0xF3", "syncpt_id": 9, "syncpt_thresh": {job}}}'
        if traced == "jobs":
            start, end = start // 32 * 32, end // 32 * 32
            first = f'{{"class_id": 243, "job_id": {job}, "hw_timestamp": {start // 32 + 555}}}'
            second = f'{{"job_id": {job}, "begin": {start // 32 + 555}, "end": {end // 32 + 555}}}'
        if traced == "native":
            for kind, time in enumerate((start, end)):
                p.add("GENERIC_EVENTS", typeId=kind, timestamp=time, genericEventId=2 * job + kind)
                for at, value in enumerate((0xF3, job)):
                    p.add("GENERIC_EVENT_DATA", genericEventId=2 * job + kind, fieldIdx=at, uintVal=value)
            continue
        p.add("GENERIC_EVENTS", typeId=0, timestamp=start, data=first)
        p.add("GENERIC_EVENTS", typeId=1, timestamp=end + 9 * US * (traced == "jobs"), data=second)
    return p


@pytest.mark.parametrize("traced", ["tasks", "jobs", "native"])
def test_dla_tasks_have_their_share_of_the_time_and_explain_the_wait(report, traced):
    found = report(with_dla("Xavier", traced))
    assert found["time"]["accelerator"] == pytest.approx(120 * MS, rel=0.001)
    assert sum(found["time"].values()) == found["window"]["end_ns"] - found["window"]["start_ns"]
    wait = by(found["waits"], "api")["cudaDeviceSynchronize"]
    parts = ("waited_for_gpu_ns", "waited_for_accelerator_ns", "own_ns", "unexplained_ns")
    assert sum(wait[part] for part in parts) == wait["total_ns"] and wait["unexplained_ns"] == 0
    assert "waiting for DLA 0" in wait["explanation"] and "DLA 0 works alone" in found["verdict"]
    assert (found["bottleneck"]["kind"], found["bottleneck"]["name"]) == ("accelerator", "DLA 0")
    assert "possibly-dla" not in by(found["notices"], "id") and "gpu-gap" not in by(found["findings"], "id")


@pytest.mark.parametrize(("gpu", "possible"), [("Xavier", True), ("Orin", True), ("NVIDIA Tegra X1", False)])
def test_an_untraced_gap_is_possibly_dla_work_only_on_a_board_with_one(report, gpu, possible):
    found = report(with_dla(gpu, None))
    assert (
        ("--accelerator-trace" in str(found["notices"]))
        == ("possibly DLA" in str(found["findings"]))
        == possible
    )


@pytest.mark.parametrize(
    ("subgraph", "first"),
    [("{conv1,relu1}", "accelerator-bound"), ("{ForeignNode[conv1]}", "reformat-heavy")],
)
def test_the_reformat_after_a_dla_subgraph_holds_the_wait_for_it(pasted, subgraph, first):
    rows = {subgraph: 0.1, "in copy finish": 0.01, "prob input reformatter 0": 3, "prob": 0.1}
    assert pasted(texts.profile(**rows))["findings"][0]["id"] == first


def test_a_reformat_that_is_named_after_a_subgraph_is_not_on_the_dla(pasted):
    rows = {"{a,b} input reformatter 0": 0.1, "{a,b}": 0.2, "{a,b} output reformatter 0": 3, "prob": 0.1}
    found = pasted(texts.profile(**rows))
    assert [each["name"] for each in found["layers"] if each["device"] == "DLA"] == ["{a,b}"]
    assert found["findings"][0]["id"] == "accelerator-bound"


def test_an_orin_that_may_be_a_nano_needs_a_sign_of_a_dla(report):
    def hold(p):
        p.machine.free_at[p.pid, 0, 7] += 10 * MS

    for sms, possible in ((8, False), (16, True)):
        p = engine([("a", "first", 100 * US), ("b", "second", 100 * US)], "Orin", hold)
        p.machine.sm_count = sms
        assert ("possibly DLA" in str(report(p)["findings"])) == possible


def test_a_foreign_node_that_myelin_compiled_is_on_the_gpu(pasted):
    nodes = {"{ForeignNode[a]}": "DLA", "{ForeignNode[b]}": "Myelin"}
    described = json.dumps({"Layers": [{"Name": name, "LayerType": kind} for name, kind in nodes.items()]})
    found = pasted(
        texts.profile(**{"{ForeignNode[a]}": 1, "y from nvm": 1, "{ForeignNode[b]}": 1}), described
    )
    assert [by(found["layers"], "name")[name]["device"] for name in nodes] == ["DLA", "GPU"]
