"""Start the agent through ssh, sudo and docker, and talk to it. One connection serves a whole request."""

import getpass
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from gpuwhy.model.errors import GpuwhyError
from gpuwhy.record.archive import agent_archive
from gpuwhy.record.job import Place
from gpuwhy_agent import serve, signals

_READY = b"gpuwhy-agent-ready\n"
_PASSWORD_PROMPT = "gpuwhy-asks-for-the-password"
# sudo prints the prompt as it is given, and sudo-rs inside words of its own.
_ASKS = re.compile(rb"(?:\[sudo: %b\] [^\n]*: ?|(?<!\[sudo: )%b)\Z" % ((_PASSWORD_PROMPT.encode(),) * 2))
MAX_FRAME_BYTES = 16 << 20
# One line, without a quote or a backslash, so that every login shell passes it on as it is.
_LOADER = (
    "import json,os,sys,tempfile;"
    "sys.version_info<(3,6) and sys.exit(sys.argv[2]);"
    "print(sys.argv[1]);sys.stdout.flush();"
    "r=json.loads(sys.stdin.buffer.readline());z=sys.stdin.buffer.read(r.pop(0));"
    "t=tempfile.NamedTemporaryFile();t.write(z);t.flush();sys.path[0]=t.name;"
    "from gpuwhy_agent import serve;t.close();serve.main(r[0],z)"
)
# sudo resets these, and the user's program needs them to find its Python, its libraries and its GPU.
_KEPT = (
    "PATH HOME PYTHONPATH LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES GPUWHY_NSYS GPUWHY_NVPROF GPUWHY_NCU".split()
)
_SUDO = f'exec sudo -S -p {_PASSWORD_PROMPT} env {{}} "$@"'.format(
    " ".join(f'${{{n}:+"{n}=${n}"}}' for n in _KEPT)
)


class LostLinkError(GpuwhyError):
    """The connection ended after the agent had started."""


def transport(place: Place, python: str) -> list[str]:
    command = [python, "-B", "-c", _LOADER, _READY.decode().strip(), "gpuwhy needs Python 3.6 or later"]
    if place.container:
        command = ["docker", "exec", "-i", "--", place.container, *command]
    if place.sudo:
        command = ["sh", "-c", _SUDO, "sh", *command]
    if place.host:
        ssh = shlex.split(os.environ.get("GPUWHY_SSH") or "ssh", posix=os.name == "posix")
        command = [*ssh, "-T", "-o", "ServerAliveInterval=10", "--", place.host, shlex.join(command)]
    return command


def _shielded(place: Place) -> dict[str, Any]:
    """Signals must reach us alone, so that we can pass them on. ssh still needs the terminal."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    if place.host:
        return {"preexec_fn": lambda: signals.ignore([name for name in signals.NAMES if name != "SIGHUP"])}
    return {"start_new_session": True}


class Link:
    def __init__(self, place: Place, python: str, show_error: Callable[[bytes], None]) -> None:
        self._place, self._show_error = place, show_error
        self._name = place.host or place.container or "this machine"
        self._closed, self._lock = threading.Event(), threading.Lock()
        command, pipe = transport(place, python), subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, **_shielded(place)
            )
        except OSError as error:
            raise GpuwhyError(
                f"Cannot run {command[0]}: {error.strerror}. Install it, or put it on PATH."
            ) from error
        self._errors = threading.Thread(target=self._relay_errors, daemon=True)
        self._errors.start()

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        with self._lock, suppress(OSError, ValueError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def pass_on(self, signal_name: str) -> None:
        """From another thread, since the code that the signal interrupted may hold our lock."""
        threading.Thread(target=self.send, args=(serve.SIGNALS[signal_name],)).start()

    def _relay_errors(self) -> None:
        assert self._process.stderr
        held = b""
        while data := os.read(self._process.stderr.fileno(), 4096):
            held += data
            if asked := _ASKS.search(held):
                self._show_error(held[: asked.start()])
                held = b""
                try:
                    self.send(getpass.getpass(f"sudo password on {self._name}: ").encode() + b"\n")
                except EOFError:
                    self._process.kill()
            lines, newline, held = held.rpartition(b"\n")
            self._show_error(lines + newline)
        self._show_error(held)

    def _beat(self) -> None:
        while not self._closed.wait(1):
            self.send(serve.ALIVE)

    def ask(self, request: dict[str, Any]) -> Iterator[tuple[bytes, bytes]]:
        """The frames of the answer, up to its result."""
        answers = self._process.stdout
        assert answers
        # A login script may print first.
        if not any(line.replace(b"\r", b"").endswith(_READY) for line in answers):
            self._errors.join(2)
            needs = ["`ssh` reaches it"] * bool(self._place.host) + ["sudo allows it"] * self._place.sudo
            needs += ["the container runs"] * bool(self._place.container)
            raise GpuwhyError(
                f"Cannot start Python on {self._name}. Check that {', '.join(needs)}, and that it has python3; "
                "--python names another."
            )
        archive = agent_archive()
        self.send(json.dumps([len(archive), request]).encode() + b"\n" + archive)
        threading.Thread(target=self._beat, daemon=True).start()
        while len(header := answers.read(serve.HEADER.size)) == serve.HEADER.size:
            kind, size = serve.HEADER.unpack(header)
            if size > MAX_FRAME_BYTES or len(data := answers.read(size)) < size:
                break
            if kind == serve.FAILURE:
                raise GpuwhyError(json.loads(data))
            yield kind, data
            if kind == serve.RESULT:
                return
        raise LostLinkError(f"The connection to {self._name} was lost.")

    def close(self) -> None:
        self._closed.set()
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(3)
        except subprocess.TimeoutExpired:
            with suppress(PermissionError):  # sudo is root's, and ends when its input does
                self._process.kill()
        self._process.stdout.close()
