"""A signal reaches a recorded program as it would an unrecorded one, and the program decides what follows."""

import os
import re
import signal
import sys

import pytest

from tests.support.optional import nsys, package
from tests.support.recording import HANDLES


@pytest.fixture(params=["host", "nsys"])
def backend(request):
    return request.param if request.param == "host" or nsys() else None


def begin(shell, backend, text, *words, options=(), python=sys.executable):
    shell.write("p.py", text)
    process = shell.begin_gpuwhy("run", "--backend", backend, *options, "--", python, "p.py", *words)
    return process, process.stdout.readline().split()


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to gpuwhy", "to its group"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_arrives_once_and_the_handlers_exit_code_stands(shell, backend, send, name):
    process, _ = begin(shell, backend, HANDLES)
    send(process.pid, getattr(signal, name))
    out, _ = process.communicate()
    assert (process.returncode, out.splitlines()[0]) == (5, f"{name} done")
    assert shell.counts()["serve (p.py:2)"] == 7 and shell.report()["recording"]["exit_code"] == 5


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGUSR1"])
def test_other_signals(shell, python, name):
    process, _ = begin(shell, "host", HANDLES, python=python)
    process.send_signal(getattr(signal, name))
    assert process.communicate()[0].splitlines()[0] == f"{name} done"


def test_ctrl_c_at_a_terminal_with_input_from_a_file(shell, backend):
    shell.write("p.py", HANDLES)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "gpuwhy", "run", "--backend", backend, "--", sys.executable, "p.py"]
    # The first terminal that the leader of a session opens becomes its own.
    process = shell.begin("sh", "-c", 'exec 3<>"$0"; exec "$@"', os.ttyname(theirs), *command)
    process.stdout.readline()
    os.write(ours, b"\x03")
    assert process.communicate()[0].splitlines()[0] == "SIGINT done" and process.returncode == 5
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("how", ["SIGTERM", "--duration"])
def test_a_slow_handler_is_not_cut_short(shell, how):
    process, _ = begin(shell, "host", HANDLES, "11", options=["--duration", "2s"] * (how == "--duration"))
    if how == "SIGTERM":
        process.terminate()
    assert process.communicate()[0].splitlines()[0] == "SIGTERM done"


def test_every_ctrl_c_is_the_programs_and_stop_ends_one_that_goes_on(shell):
    text = """
        import os, signal, time
        signal.signal(signal.SIGINT, lambda *_: print("not yet"))
        def serve(): time.sleep(0.02)
        serve(), print(os.getpid())
        while True: serve()
        """
    process, (pid,) = begin(shell, "host", text)
    for send in (os.killpg, os.kill, os.killpg):
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "not yet\n"
        said = next(line for line in process.stderr if "SIGINT" in line)
    assert shell.gpuwhy(*re.search(r"`gpuwhy (stop \S+)`", said)[1].split()).returncode == 0
    assert "not yet" not in process.communicate()[0]
    assert not shell.is_alive(pid) and shell.counts()["serve (p.py:3)"] > 0


def test_ctrl_c_ends_what_it_would_and_keeps_the_recording(shell, backend):
    text = """
        import os, subprocess, time
        def serve(): time.sleep(0.02)
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        child, daemon = (subprocess.Popen(["sleep", "600"], start_new_session=each, **quiet) for each in (False, True))
        serve(), print(os.getpid(), child.pid, daemon.pid)
        while True: serve()
        """
    process, pids = begin(shell, backend, text)
    try:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130 and shell.counts()["serve (p.py:2)"] > 0
        assert [shell.is_alive(pid) for pid in pids] == [False, False, True]
    finally:
        os.kill(int(pids[2]), signal.SIGKILL)


def test_a_signal_that_is_ignored_stays_ignored(shell):
    shell.write("p.py", "import signal; print(signal.getsignal(signal.SIGHUP).name)")
    command = [sys.executable, "-m", "gpuwhy", "run", "--backend", "host", "--", sys.executable, "p.py"]
    assert shell.run("nohup", *command).out.startswith("SIG_IGN\n")


def test_a_signal_that_gpuwhy_was_told_to_ignore_still_reaches_a_handler(shell):
    shell.write("p.py", HANDLES)
    command = [sys.executable, "-m", "gpuwhy", "run", "--backend", "host", "--", sys.executable, "p.py"]
    process = shell.begin("nohup", *command)
    process.stdout.readline()
    process.send_signal(signal.SIGHUP)
    assert process.communicate()[0].splitlines()[0] == "SIGHUP done"


def test_pytorchs_trace_is_saved_before_a_signal_kills_the_program(shell):
    package("torch")
    text = """
        import time, torch
        torch.ones(2, 2) @ torch.ones(2, 2), print("ready")
        while True: time.sleep(0.01)
        """
    process, _ = begin(shell, "torch", text)
    process.terminate()
    process.communicate()
    assert process.returncode == 128 + signal.SIGTERM and shell.counts()["aten::mm"] == 1
