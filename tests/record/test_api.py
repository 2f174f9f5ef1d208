import sys

import pytest

import gpuwhy
from tests.support.optional import nsys, package

SCRIPT = """
    import time, gpuwhy
    def prepare(n):
        for i in range(n):
            time.sleep(0.001)
    @gpuwhy.range("named")
    def infer(n, scale=1):
        prepare(n * scale)
    code = prepare.__code__
    infer(1)
    """


@pytest.fixture
def either(shell, python):
    """The installed package, or under Python 3.6 the agent alone."""
    if python != sys.executable:
        shell.gpuwhy("agent")
        shell.env["PYTHONPATH"] = "gpuwhy.pyz"
    return python


@pytest.mark.parametrize(
    "statement",
    [
        "gpuwhy.profile(infer, 2, iterations=3, scale=2, output='run.gpuwhy')",
        "with gpuwhy.recording('run.gpuwhy'): infer(1), infer(1), infer(1)",
        "gpuwhy.start('run.gpuwhy'); infer(1), infer(1), infer(1); gpuwhy.stop()",
    ],
)
def test_part_of_a_program_is_recorded_down_to_its_loops(shell, either, statement):
    shell.write("main.py", f"{SCRIPT}{statement}\n    infer(1)\n    assert prepare.__code__ is code\n")
    assert shell.run(either, "main.py").err == ""
    expected = {
        "named": 3,
        "infer (main.py:6)": 3,
        "prepare (main.py:2)": 3,
        "for i in range(n) (main.py:3)": 3,
    }
    assert {name: count for name, count in shell.counts().items() if name != "iteration"} == expected


def test_under_gpuwhy_run_only_the_marked_part_is_kept(shell, python):
    shell.write("main.py", f"{SCRIPT}with gpuwhy.recording(): infer(1), infer(1)\n    infer(1)\n")
    shell.record("--", python, "main.py")
    assert shell.counts()["named"] == 2


def test_a_range_reaches_a_profiler_that_the_user_started(shell, either):
    shell.write("main.py", SCRIPT)
    shell.run(nsys(), "profile", "-t", "nvtx", "-o", "mine", either, "main.py")
    assert shell.counts("mine.nsys-rep") == {"named": 1}


def test_pytorch_is_recorded_by_its_profiler_and_the_result_can_be_read_at_once(shell):
    package("torch")
    text = """
        import torch, gpuwhy
        def step(x): return x @ x
        report = gpuwhy.profile(step, torch.ones(8, 8), iterations=4).report()
        print(report.iterations["count"], dict(report.ranges.select("name", "count").rows())["aten::mm"])
        gpuwhy.view("page.html")
        """
    shell.write("main.py", text)
    assert shell.run(sys.executable, "main.py").out == "4 4\n"
    assert sorted(path.name for path in shell.folder.glob("[!.]*")) == ["main.py", "page.html"]


def test_a_file_edited_since_its_import_is_not_run(shell):
    shell.write("lib.py", "def f(a, b):\n    return a + b\n")
    text = """
        import gpuwhy, lib
        open("lib.py", "w").write("def f(a, b):\\n    return a - b\\n")
        with gpuwhy.recording(): print(lib.f(3, 2))
        """
    shell.write("main.py", text)
    assert shell.run(sys.executable, "main.py").out == "5\n"


def test_preparing_to_record_is_not_recorded(shell):
    text = """
        import gpuwhy
        from gpuwhy_agent import api
        install = api.instrumentation.install_in_running
        api.instrumentation.install_in_running = lambda folders: print(api.TRACKER.log) or install(folders)
        with gpuwhy.recording(): print(api.TRACKER.log is not None)
        """
    shell.write("main.py", text)
    assert shell.run(sys.executable, "main.py").out == "None\nTrue\n"


def test_misuse_is_explained():
    with pytest.raises(gpuwhy.GpuwhyError, match="Nothing is being recorded"):
        gpuwhy.stop()
    with pytest.raises(gpuwhy.GpuwhyError, match="generator"):
        gpuwhy.range(lambda: (yield))
    with pytest.raises(gpuwhy.GpuwhyError, match="1 or more"):
        gpuwhy.profile(print, iterations=0)
