import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import gpuwhy
from tests.support.optional import need, newest_python, program, python36


def _as_at_a_prompt():
    """The tests may run under nohup, or in the background."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Shell:
    """A user's terminal, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.env["GPUWHY_CACHE"] = str(folder / ".cache")
        self.started = []

    def write(self, name, text, executable=False):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        path.chmod(0o755 if executable else 0o644)
        return path

    def tool(self, name, text):
        """Put a stand-in for a program on PATH."""
        self.write(f"bin/{name}", f"#!{sys.executable}\nimport os, sys, time\n" + textwrap.dedent(text), True)
        self.env["PATH"] = f"{self.folder / 'bin'}{os.pathsep}{self.env['PATH']}"

    def begin(self, *words, stdin=subprocess.DEVNULL):
        pipe = subprocess.PIPE
        options = {"cwd": self.folder, "env": self.env, "encoding": "utf-8", "start_new_session": True}
        options["preexec_fn"] = _as_at_a_prompt
        self.started.append(
            subprocess.Popen(list(map(str, words)), stdin=stdin, stdout=pipe, stderr=pipe, **options)
        )
        return self.started[-1]

    def run(self, *words, typed=None):
        process = self.begin(*words, stdin=subprocess.PIPE if typed else subprocess.DEVNULL)
        process.out, process.err = process.communicate(typed, timeout=300)
        return process

    def gpuwhy(self, *words, **options):
        return self.run(sys.executable, "-m", "gpuwhy", *words, **options)

    def begin_gpuwhy(self, *words):
        return self.begin(sys.executable, "-m", "gpuwhy", *words)

    def record(self, *words, backend="host"):
        done = self.gpuwhy("run", "--backend", backend, "-o", "run.gpuwhy", *words)
        assert "Saved run.gpuwhy" in done.err, done.err
        return done

    def report(self, name="run.gpuwhy"):
        return gpuwhy.open(self.folder / name).report().to_dict()

    def counts(self, name="run.gpuwhy"):
        return {row["name"]: row["count"] for row in self.report(name)["ranges"]}

    def service(self):
        """A program that never ends. It prints its process id."""
        text = """
            import os, time
            def serve():
                time.sleep(0.02)
            print(os.getpid())
            while True:
                serve()
            """
        return self.write("service.py", text)

    @staticmethod
    def is_alive(pid):
        status = Path(f"/proc/{int(pid)}/status")
        return status.exists() and "zombie" not in status.read_text()

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def shell(tmp_path):
    if sys.platform != "linux":
        pytest.skip("records Linux programs")
    yield (made := Shell(tmp_path))
    for process in made.started:
        process.kill()


@pytest.fixture(params=["current", "3.6", "newest"])
def python(request):
    """Before 3.12 the program's code is rewritten, and from then on it is monitored."""
    return {"current": lambda: sys.executable, "3.6": python36, "newest": newest_python}[request.param]()


@pytest.fixture
def board(shell):
    """A real sshd on loopback, known as `board` and, through itself as a jump host, as `far`. Its python3 is 3.6."""
    sshd = need(
        next((each for each in ("/usr/sbin/sshd", "/sbin/sshd") if Path(each).exists()), None), "sshd"
    )
    keys, old = shell.folder / ".ssh", Path(python36()).parent
    keys.mkdir()
    for name in ("host", "user"):
        subprocess.run(
            [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    tools = f"GPUWHY_NSYS={os.environ['GPUWHY_NSYS']}" if "GPUWHY_NSYS" in os.environ else ""
    server = f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {keys}/host
        AuthorizedKeysFile {keys}/user.pub
        PidFile none
        StrictModes no
        UsePAM no
        SetEnv GPUWHY_CACHE={shell.folder}/.board HOME={keys} {tools} PATH={shell.folder}/bin:{old}:/usr/bin:/bin
        """
    client = f"""
        Host far
            ProxyJump board
        Host *
            HostName 127.0.0.1
            Port {port}
            IdentityFile {keys}/user
            IdentitiesOnly yes
            UserKnownHostsFile {keys}/known
        """
    (keys / "known").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    shell.env["GPUWHY_SSH"] = f"ssh -F {shell.write('.ssh/config', client)}"
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    process = shell.begin(sshd, "-D", "-e", "-f", shell.write(".ssh/sshd_config", server))
    assert "listening" in process.stderr.readline()
    return ["--on", "board", "--cwd", shell.folder]
