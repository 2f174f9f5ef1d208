"""Through a real sshd, with the agent under a real Python 3.6."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.optional import need, nsys, program
from tests.support.recording import HANDLES

ODD_WORDS = ["a b", '"$HOME"', "it's", "", "`id`", "é\n;"]
SHOW = """
    import json, os, sys
    def show():
        words = [os.fsencode(each).decode() for each in sys.argv[1:] + [os.environ["MINE"]]]
        print(json.dumps([sys.version_info[:2], os.getcwd(), words]))
        print("to stderr", file=sys.stderr)
    show()
    sys.exit(3)
    """


@pytest.mark.parametrize(("host", "backend"), [("board", "host"), ("far", "nsys")])
def test_a_run_comes_back_whole(shell, board, host, backend):
    backend == "host" or nsys()
    source = shell.write("show.py", SHOW).read_text()
    done = shell.record(
        *board, "--on", host, "--env", "MINE=x $y é", "--", "python3", "show.py", *ODD_WORDS, backend=backend
    )
    assert json.loads(done.out.splitlines()[0]) == [[3, 6], str(shell.folder), [*ODD_WORDS, "x $y é"]]
    assert done.returncode == 3 and "to stderr\n" in done.err
    assert shell.counts() == {"show (show.py:2)": 1} and not list((shell.folder / ".board/runs").iterdir())
    from gpuwhy.readers.load import read

    (file,) = read(shell.folder / "run.gpuwhy").files
    assert (file.path, file.text.split("\n")[1]) == ("show.py", source.split("\n")[1])


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_reaches_the_program_and_the_recording_comes_back(shell, board, name):
    shell.write("p.py", HANDLES)
    process = shell.begin_gpuwhy("run", "--backend", "host", *board, "--", "python3", "p.py")
    process.stdout.readline()  # while it runs, so output is live
    os.killpg(process.pid, getattr(signal, name))
    out, _ = process.communicate()
    assert (process.returncode, out.split()[:2]) == (5, [name, "done"]) and shell.counts()[
        "serve (p.py:2)"
    ] == 7


def cut_the_link(process):
    (ssh,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(ssh), signal.SIGKILL)
    said = process.communicate()[1]
    assert process.returncode == 2 and "was lost" in said
    return said.split("`")[-2].split()[1:]


TALKS = """
    import os, time
    def serve(n):
        print("beat", n, "." * 9000)
        open("alive", "w").close()
        time.sleep(0.02)
    print(os.getpid())
    while not os.path.exists("finish"):
        serve(os.path.exists("cut"))
    raise SystemExit(4)
    """


def goes_on(shell):
    """Long enough to fill any pipe that nobody reads."""
    for _ in range(12):
        (shell.folder / "alive").unlink(missing_ok=True)
        shell.wait_until((shell.folder / "alive").exists)


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_the_program_outlives_a_dropped_link_and_the_fetching_of_its_recording(shell, board, backend):
    backend == "host" or nsys()
    process = shell.begin_gpuwhy(
        "run", "--backend", backend, *board, "--", "python3", shell.write("p.py", TALKS)
    )
    pid = int(process.stdout.readline())
    try:
        fetch = cut_the_link(process)
        shell.write("cut", ""), goes_on(shell)
        done = shell.gpuwhy(*fetch)
        assert done.returncode == 0 and f"running as process {pid}" in done.err and "beat True" in done.out
        assert shell.counts()["serve (p.py:2)"] >= 10
        goes_on(shell)
        assert "No run is kept" in shell.gpuwhy("fetch", "--on", "board").err
    finally:
        os.kill(pid, signal.SIGKILL)


def test_a_run_that_ends_after_its_terminal_closed_is_whole(shell, board):
    process = shell.begin_gpuwhy(
        "run", "--backend", "host", *board, "--", "python3", shell.write("p.py", TALKS)
    )
    pid = process.stdout.readline()
    os.killpg(process.pid, signal.SIGHUP)
    process.wait(60), goes_on(shell), shell.write("finish", "")
    shell.wait_until(lambda: not shell.is_alive(pid))
    assert shell.gpuwhy("fetch", "--on", "board").returncode == 0
    assert shell.report()["recording"]["exit_code"] == 4


@pytest.mark.parametrize("form", ["%s", "[sudo: %s] Password: "], ids=["sudo", "sudo-rs"])
def test_sudo_gets_its_password_and_nothing_keeps_it(shell, board, form):
    text = f"""
        prompt = {form!r} % sys.argv[sys.argv.index("-p") + 1]
        while True:
            os.write(2, prompt.encode())
            if b"".join(iter(lambda: os.read(0, 1), b"\\n")) == b"s3cret":
                os.execvp(sys.argv[4], sys.argv[4:])
            os.write(2, b"Sorry, try again.\\n")
        """
    shell.tool("sudo", text)
    done = shell.gpuwhy("run", "--backend", "host", "--sudo", *board, "--", "env", typed="wrong\ns3cret\n")
    assert done.returncode == 0 and done.err.count("sudo password on board") == 2 and "Sorry" in done.err
    assert "s3cret" not in done.out + done.err
    assert [p.name for p in shell.folder.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()] == [
        "sudo"
    ]


def test_the_real_sudo_keeps_the_users_python(shell, board):
    program("sudo"), need(os.geteuid() == 0, "root, whom sudo asks for no password")
    done = shell.gpuwhy("doctor", "--on", "board", "--sudo", "--json")
    assert json.loads(done.out)["checks"][0]["found"].startswith("3.6.")


def test_a_container_is_entered_with_docker_exec(shell):
    text = """
        assert sys.argv[1:5] == ["exec", "-i", "--", "detector"], sys.argv
        os.execvpe(sys.argv[5], sys.argv[5:], dict(os.environ, MINE="inside"))
        """
    shell.tool("docker", text)
    shell.write("show.py", SHOW)
    done = shell.record(
        "--container", "detector", "--python", sys.executable, "--", sys.executable, "show.py"
    )
    assert '["inside"]' in done.out and shell.counts() == {"show (show.py:2)": 1}


def test_a_board_without_python_is_named(shell, board):
    done = shell.gpuwhy("doctor", "--on", "board", "--python", "no-such-python")
    assert done.returncode == 2 and "Cannot start Python on board" in done.err and "Traceback" not in done.err
