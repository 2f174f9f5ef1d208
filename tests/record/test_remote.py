"""Through a real sshd, with the agent under a real Python 3.6."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.optional import need, nsys, program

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

    assert [(file.path, file.text) for file in read(shell.folder / "run.gpuwhy").files] == [
        ("show.py", source)
    ]


def test_ctrl_c_ends_the_program_and_brings_the_recording(shell, board):
    process = shell.begin_gpuwhy("run", "--backend", "host", *board, "--", "python3", shell.service())
    pid = process.stdout.readline()  # while it runs, so output is live
    os.killpg(process.pid, signal.SIGINT)
    process.communicate()
    assert (
        process.returncode == 130
        and not shell.is_alive(pid)
        and "while True (service.py:5)" in shell.counts()
    )


@pytest.mark.parametrize("backend", ["host", "nsys"])
def test_after_a_dropped_link_nothing_runs_and_the_recording_can_be_fetched(shell, board, backend):
    backend == "host" or nsys()
    process = shell.begin_gpuwhy("run", "--backend", backend, *board, "--", "python3", shell.service())
    pid = process.stdout.readline()
    (ssh,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(ssh), signal.SIGKILL)
    said = process.communicate()[1]
    assert process.returncode == 2 and "was lost" in said
    suggested = said.split("`")[-2].split()
    assert shell.gpuwhy(*suggested[1:]).returncode == 0
    assert not shell.is_alive(pid) and "while True (service.py:5)" in shell.counts()
    assert "No run is kept" in shell.gpuwhy("fetch", "--on", "board").err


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
