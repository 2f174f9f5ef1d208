"""The torch back end changes nothing for the program, and stays within bounds."""

import sys

import pytest

from tests.support import by
from tests.support.optional import package, program


@pytest.fixture(autouse=True)
def _torch():
    package("torch")


def record(shell, text):
    return shell.record("--", sys.executable, shell.write("p.py", text), backend="torch")


def test_the_profiler_waits_until_the_program_has_initialised_cuda(shell):
    """A build for the CPU is made to look like one for CUDA, on a machine with a driver."""
    shell.write("driver.c", "int cuInit(unsigned flags) { return 0; }")
    shell.run(program("gcc"), "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1")
    shell.env["LD_LIBRARY_PATH"] = str(shell.folder)
    text = """
        import torch, gpuwhy
        up = []
        torch.version.cuda, torch.cuda.is_initialized = "13.0", lambda: bool(up)
        torch.cuda._lazy_init, torch.cuda.is_current_stream_capturing = lambda: up.append(1), bool
        with gpuwhy.recording("run.gpuwhy"):
            torch.ones(2).sum(), print(torch.autograd._profiler_enabled())
            torch.cuda._lazy_init()
            torch.ones(2).prod(), print(torch.autograd._profiler_enabled())
        """
    assert shell.run(sys.executable, shell.write("p.py", text)).out.split() == ["False", "True"]
    assert shell.counts().keys() & {"aten::sum", "aten::prod"} == {"aten::prod"}


def test_a_long_run_is_recorded_up_to_a_limit_even_where_it_opens_no_range(shell):
    text = """
        import torch
        from gpuwhy_agent import torch_sink, tracker
        torch_sink.STEP_BYTES, torch_sink.MAX_TRACE_BYTES = 1 << 20, 1 << 20
        tracker.TRACKER._torch._limit_bytes = 0
        x, is_on = torch.ones(2), torch.autograd._profiler_enabled
        print(any(x.add(1) is None or not is_on() for _ in range(2000000)), "finished")
        """
    assert record(shell, text).out.startswith("True finished\n")
    report = shell.report()
    assert "--start-later" in by(report["notices"], "id")["ended-early"]["text"]
    assert shell.counts()["aten::add"] > 100


def test_a_program_that_grows_by_itself_is_recorded_whole(shell):
    text = """
        import time, torch
        def step(kept):
            kept.append(torch.ones(10 << 20))
            time.sleep(0.06)
        def main():
            kept = []
            for _ in range(12): step(kept)
        main()
        """
    done = shell.record("--keep", "raw", "--", sys.executable, shell.write("p.py", text), backend="torch")
    assert 1 < len(list((shell.folder / "raw").glob("torch-*.json"))) < 6, done.err
    counts = shell.counts()
    assert [counts[name] for name in ("main (p.py:5)", "step (p.py:2)", "aten::ones")] == [1, 12, 12]
    assert "ended-early" not in by(shell.report()["notices"], "id")


def test_the_programs_own_profiler_comes_first(shell):
    text = """
        import torch
        torch.ones(3).prod()
        with torch.profiler.profile() as mine:
            torch.ones(3).sum()
        print("aten::sum" in [each.name for each in mine.events()])
        """
    assert record(shell, text).out.startswith("True\n")
    assert "of its own" in by(shell.report()["notices"], "id")["ended-early"]["text"]
    assert shell.counts()["aten::prod"] == 1


def test_operators_are_marked_without_their_shapes(shell):
    text = """
        import torch
        from gpuwhy_agent import operators
        profiler, make = torch.autograd.profiler, torch.autograd.profiler.ProfilerConfig
        profiler.ProfilerConfig = lambda state, shapes, *more: print(shapes) or make(state, shapes, *more)
        operators.mark(torch, torch.autograd.ProfilerState.ITT)
        """
    assert shell.run(sys.executable, shell.write("p.py", text)).out == "False\n"
