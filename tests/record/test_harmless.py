"""Recording loses nothing of the user's, leaves nothing running, and does not change what a program does."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.optional import need, nsys, package, program

STEADY = "import time\ndef step(): time.sleep(0.01)\nfor _ in range(5): step()\n"


@pytest.mark.parametrize("command", [["true"], [sys.executable, "broken.py"]])
def test_a_useless_run_replaces_no_file(shell, command):
    shell.write("good.py", STEADY), shell.write("broken.py", "def load(): import missing\nload()")
    shell.record("--", sys.executable, "good.py")
    good = (shell.folder / "run.gpuwhy").read_bytes()
    done = shell.gpuwhy("run", "--backend", "host", "-o", "run.gpuwhy", "--", *command)
    assert (shell.folder / "run.gpuwhy").read_bytes() == good
    assert "left as it was" in done.err and (shell.folder / "run-2.gpuwhy").exists()


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_the_program_does_not_outlive_a_killed_gpuwhy(shell, backend):
    backend == "host" or nsys()
    process = shell.begin_gpuwhy("run", "--backend", backend, "--", sys.executable, shell.service())
    pid = process.stdout.readline()
    process.kill(), process.wait()
    shell.wait_until(lambda: not shell.is_alive(pid))
    assert "cut short" in " ".join(shell.gpuwhy("fetch").out.split())


def test_ranges_that_no_longer_fit_are_said_to_be_cut(shell):
    text = """
        import resource, time, gpuwhy
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18))
        for _ in range(10000):
            with gpuwhy.range("step"): pass
        print("finished")
        """
    done = shell.record("--", sys.executable, shell.write("many.py", text))
    assert "finished" in done.out and "disk filled" in str(shell.report()["notices"])
    assert 1000 < shell.counts()["step"] < 10000


def test_a_run_that_cannot_be_packed_says_where_it_is(shell):
    block = 'import os; os.mkdir(os.environ["GPUWHY_RUN"] + "/recording.json.part")\n'
    done = shell.gpuwhy("run", "--backend", "host", "--", sys.executable, shell.write("p.py", STEADY + block))
    assert done.returncode == 2 and "cut short" in done.err and "Traceback" not in done.err
    assert "Saved" in shell.gpuwhy(*re.search(r"`gpuwhy (fetch \S+)`", done.err)[1].split()).err


def test_a_relative_cache_folder(shell):
    nsys()
    shell.env["GPUWHY_CACHE"] = "cache"
    shell.record("--keep", "raw", "--", sys.executable, shell.write("p.py", STEADY), backend="nsys")
    assert shell.gpuwhy("report", "raw/capture.nsys-rep").returncode == 0


def test_sudo_on_this_machine_keeps_the_environment(shell):
    program("sudo"), need(os.geteuid() == 0, "root, whom sudo asks for no password")
    shell.env |= {"CUDA_VISIBLE_DEVICES": "3", "MY_MODEL": "small"}
    assert {"CUDA_VISIBLE_DEVICES=3", "MY_MODEL=small"} <= set(
        shell.record("--sudo", "--", "env").out.split()
    )


SAME = {
    "order": """
        import sys
        for i in range(200): print("o", i, flush=True); print("e", i, file=sys.stderr, flush=True)
        """,
    "mocks": """
        import time
        from unittest import mock
        def work(): return 1
        for name in ("builtins.open", "os.getpid", "os.path.exists", "time.time", "json.dumps"):
            with mock.patch(name) as stand_in:
                time.sleep(0.06); work()
            print(stand_in.call_count)
        """,
    "depth": """
        import sys
        def down(n): return n and down(n - 1)
        print(down(sys.getrecursionlimit() - 5), sys.getrecursionlimit())
        """,
    "lifetimes": """
        import gc, time, weakref
        class Big: pass
        def use():
            big = Big()
            time.sleep(0.1)
            return weakref.ref(big)
        gc.disable()
        print([use()() for _ in range(3)])
        """,
    "daemon": """
        import os, time
        if not os.fork():
            os.setsid(); time.sleep(4); print("late", flush=True); os._exit(0)
        """,
}


@pytest.mark.parametrize("name", SAME)
def test_a_program_prints_the_same(shell, name):
    command = [sys.executable, shell.write("p.py", SAME[name])]
    recorder = [sys.executable, "-m", "gpuwhy", "run", "--backend", "host", "--"]
    plain, recorded = (
        subprocess.check_output(each, cwd=shell.folder, env=shell.env, stderr=subprocess.STDOUT, text=True)
        for each in (command, recorder + command)
    )
    assert f"\n{plain}" in recorded


def test_files_that_pytest_compiles_are_said_to_have_no_ranges(shell):
    shell.write("model.py", STEADY), shell.write("test_model.py", "import model\ndef test_it(): model.step()")
    shell.record("--", sys.executable, "-m", "pytest", "-q")
    assert "test_model.py ran without ranges" in str(shell.report()["notices"])
    assert shell.counts()["step (model.py:2)"] == 6


def test_operators_are_marked_only_once_cuda_is_up_and_give_way_to_the_users_profiler(shell):
    """A build for the CPU has no NVTX, so ITT's state stands for it."""
    package("torch")
    text = """
        import torch
        from gpuwhy_agent import operators
        state = torch._C._autograd._profiler_type
        operators.mark(torch, torch.autograd.ProfilerState.ITT)
        print(state().name, torch.cuda.is_initialized())
        torch.cuda._queued_calls[-1][0]()
        print(state().name)
        with torch.profiler.profile() as mine:
            torch.ones(3).sum()
        print("aten::sum" in [each.name for each in mine.events()])
        """
    done = shell.run(sys.executable, shell.write("p.py", text))
    assert done.out.split() == ["NONE", "False", "ITT", "True"], done.err
    nsys()
    assert "--pytorch" not in shell.gpuwhy("run", "--dry-run", "--", sys.executable, "p.py").out


@pytest.mark.parametrize(
    ("options", "after"), [(["--range", "infer", "--skip", "2"], "1"), (["--delay", "1"], "slept")]
)
def test_metrics_begin_where_they_were_asked_to(shell, options, after):
    shell.write(
        "driver.c", '#include <unistd.h>\nint cuProfilerStart(void) { return write(1, "start\\n", 6) < 0; }'
    )
    shell.run(program("gcc"), "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1")
    shell.tool("ncu", "if 'off' in sys.argv: os.execv(sys.argv[-2], sys.argv[-2:])")
    shell.env["LD_LIBRARY_PATH"] = str(shell.folder)
    text = """
        import time
        def infer(n): print(n)
        time.sleep(2); print("slept")
        for n in range(4): infer(n)
        """
    printed = shell.record(
        "--metrics", *options, "--", sys.executable, shell.write("p.py", text), backend="ncu"
    ).out.split()
    assert printed[printed.index("start") - 1] == after
    assert "--launch-skip" in shell.gpuwhy("run", "--metrics", "--skip", "2", "--", "true").err
