"""Each program runs in a process of its own, since the test runner may have threads, which rule forks out."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
HEAD = """
import os, signal, sys, threading, time
from gpuwhy.model import parallel
parallel.WORKERS = 2
def is_forked(): return os.getpid() not in parallel.each_of(lambda _: os.getpid(), range(4))
"""


def started(program):
    command = [sys.executable, "-c", HEAD + textwrap.dedent(program)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def printed(program):
    out, err = started(program).communicate(timeout=60)
    assert err == ""
    return out.strip()


def test_results_come_in_order_from_other_processes():
    program = "print(is_forked(), *parallel.each_of(lambda at: time.sleep(at % 3 / 99) or at, range(40)))"
    assert printed(program).split() == ["True", *map(str, range(40))]


@pytest.mark.parametrize(
    ("program", "is_forked"),
    [
        ("threading.Thread(target=time.sleep, args=[9], daemon=True).start(); print(is_forked())", False),
        ("with parallel.ticking(lambda: time.sleep(0.01), 0, 0.001): print(is_forked())", True),
        ("import multiprocessing as m; m.current_process().daemon = True; print(is_forked())", False),
    ],
)
def test_it_forks_only_where_that_is_safe(program, is_forked):
    assert printed(program) == str(is_forked)


@pytest.mark.parametrize(
    ("failure", "said"), [("os.kill(os.getpid(), signal.SIGKILL)", "lack of memory"), ("1 / 0", "by zero")]
)
def test_a_workers_failure_reaches_the_caller(failure, said):
    program = f"""
    try: list(parallel.each_of(lambda at: at == 3 and {failure}, range(9)))
    except Exception as error: print(error)
    """
    assert said in printed(program)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    "stop", [lambda pid: os.kill(pid, signal.SIGKILL), lambda pid: os.killpg(pid, signal.SIGINT)]
)
def test_no_worker_outlives_its_parent_or_prints_a_traceback(stop):
    process = started("""
    try: list(parallel.each_of(lambda _: (os.write(1, b"%d\\n" % os.getpid()), time.sleep(0.2)), range(999)))
    except KeyboardInterrupt: pass
    """)
    workers = set()
    while len(workers) < 2:
        workers.add(process.stdout.readline().strip())
    stop(process.pid)
    assert process.communicate(timeout=60)[1] == ""
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, workers))
