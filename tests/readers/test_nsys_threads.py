"""What an export says of the CPU's threads."""

import json
import struct

import pytest

from gpuwhy.model.meaning import WaitReason
from gpuwhy.model.units import MS, SECOND
from gpuwhy.simulate.program import Program
from tests.support import by
from tests.support.programs import loop, sample


def test_samples_alone_give_the_hot_functions(capture):
    p = Program()
    for _ in range(30):
        sample(p, "blur", "filter", "main")
    for _ in range(10):
        sample(p, "filter", "main")
        sample(p, "schedule", "main", cycles=0)
    report = capture(p).report()
    hot = by(report.to_dict()["hot_functions"])
    assert {name: (each["self_share"], each["total_share"]) for name, each in hot.items()} == {
        "blur": (0.75, 0.75),
        "filter": (0.25, 1.0),
        "main": (0.0, 1.0),
    }
    assert "blur" in repr(report)


@pytest.mark.parametrize(
    ("call", "backtrace", "reason"),
    [
        ("pthread_cond_wait", (), WaitReason.THREAD),
        ("pthread_cond_timedwait", ("pthread_cond_timedwait", "take_gil"), WaitReason.GIL),
        ("pthread_mutex_lock", (), WaitReason.LOCK),
        ("poll", (), WaitReason.DATA),
        ("poll", ("poll", "gst_v4l2_buffer_pool_poll"), WaitReason.CAMERA),
        ("nanosleep", (), WaitReason.TIMER),
        ("mmap", (), WaitReason.NONE),
    ],
)
def test_an_os_call_and_its_backtrace_say_what_it_waits_for(capture, call, backtrace, reason):
    p = Program()
    p.os_call(call, MS, backtrace)
    p.launch("k", MS)
    assert capture(p)._run.trace.os_calls.reason.tolist() == [reason]


def test_time_off_the_core_is_not_a_cpu_loop(report):
    def ids(is_off_core):
        def body(p, _):
            with p.range("pixel loop"):
                p.add("SCHED_EVENTS", start=p.now, globalTid=p.global_tid, isSchedIn=int(not is_off_core))
                p.cpu(20 * MS)
                p.add("SCHED_EVENTS", start=p.now, globalTid=p.global_tid, isSchedIn=1)
            p.launch("k", MS)
            p.sync()

        return [name for each in report(loop(body))["findings"] for name in (each["id"], *each["merged"])]

    assert "cpu-loop" in ids(False) and "cpu-loop" not in ids(True)


def python_samples(payload):
    p = Program()
    p.launch("k", MS)  # its name is the first string after the tables' own
    row = {"globalTid": p.global_tid, "domainId": 1}
    p.add("NVTX_PAYLOAD_SCHEMAS", domainId=1)
    p.add("NVTX_EVENTS", start=0, eventType=75, text="Python Periodic Sampling", **row)
    for at in (MS, 2 * MS):
        p.add("NVTX_EVENTS", start=at, eventType=34, **row, **payload)
    return p


@pytest.mark.parametrize(
    "payload",
    [
        {"binaryData": struct.pack("<44xIQQi4x", 1, 0, 1, 17)},
        {"jsonText": json.dumps({"Sample": {"Frames": [{"Function": 0, "File": 1, "Line": 17}]}})},
    ],
)
def test_python_samples_are_lines_not_marks(capture, payload):
    opened = capture(python_samples(payload))
    trace = opened._run.trace
    assert trace.names[trace.lines.name[0]] == "cudaLaunchKernel_v7000(17): k"
    assert opened.report().to_dict()["marks"] == []


def test_python_samples_without_frames_say_how_to_export_them(report):
    assert "--include-blobs" in by(report(python_samples({}))["notices"], "id")["no-python-frames"]["text"]


def test_ranges_on_another_clock_are_left_out(report):
    p = loop(lambda p, _: p.launch("k", MS))
    p.add("ANALYSIS_DETAILS", duration=p.now)
    p.add("NVTX_EVENTS", start=0, end=5000 * SECOND, eventType=59, text="daemon", globalTid=p.global_tid + 1)
    found = report(p)
    assert by(found["ranges"])["daemon"]["total_ns"] <= p.now and found["window"]["end_ns"] <= p.now


def test_without_gpu_work_ranges_do_not_hide_the_hot_functions(capture):
    p = Program()
    for _ in range(30):
        with p.range("frame"):
            sample(p, "blur", "main")
    report = capture(p).report()
    assert report.verdict.endswith("On the CPU, 100% of the samples are in blur.")
    assert "Hot functions" in repr(report)


def test_samples_at_work_in_the_profilers_libraries_are_not_the_programs(report):
    p = Program()
    for stack in [
        ("decode", "main", "libToolsInjection64.so"),
        ("memcpy", "libnvperf_host.so", "main"),
        ("libToolsInjection64.so", "main"),
    ]:
        for _ in range(20):
            sample(p, *stack)
    assert [each["name"] for each in report(p)["hot_functions"] if each["samples"]] == ["decode"]
