"""Have the agent do something: in this process, or at the other end of a link."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from gpuwhy.files import scratch_folder
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.record.archive import agent_archive
from gpuwhy.record.job import Place
from gpuwhy.record.link import Link, LostLinkError
from gpuwhy_agent import AgentError, attach, collect, runs, serve, signals, supervise

Request = dict[str, Any]
Delivery = tuple[Path, dict[str, Any]]  # a packed run, and its manifest


class Screen(Struct, frozen=True):
    out: Callable[[bytes], None]
    err: Callable[[bytes], None]
    say: Callable[[str], None]
    transferred: Callable[[int, int], None]  # bytes so far, and in all
    is_terminal: bool
    is_merged: bool  # both streams go to one place
    out_file: int


class Target(Protocol):
    def ask(self, request: Request) -> Any: ...

    def receive(self, request: Request) -> AbstractContextManager[Delivery]:
        """Record or fetch. The target drops its copy only if the `with` body succeeds."""


@contextmanager
def _passing_signals(
    inbox: signals.Inbox, pass_on: Callable[[str], None], names: list[str]
) -> Iterator[None]:
    """They are the program's for as long as it runs. After that Ctrl-C is an ordinary one."""

    def handle(number: int, _: object) -> None:
        if inbox.is_open:
            pass_on(signal.Signals(number).name)
        elif number == signal.SIGINT:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, handle) for number in (getattr(signal, name) for name in names)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _in_place(request: Request) -> Iterator[None]:
    folder, variables = Path.cwd(), dict(os.environ)
    try:
        if "job" in request:
            supervise.enter_place(request["job"])
        yield
    except (AgentError, OSError) as error:
        raise GpuwhyError(str(error)) from error
    finally:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)


@contextmanager
def _saying_what_is_kept(kept: Callable[[], str], screen: Screen) -> Iterator[None]:
    def words() -> str:
        try:
            return kept()
        except (AgentError, OSError):  # the failure being reported was that of the runs' folder
            return ""

    try:
        yield
    except GpuwhyError as error:
        raise GpuwhyError(f"{str(error).rstrip('.')}. {words()}" if words() else str(error)) from error
    except KeyboardInterrupt:
        if words():
            screen.say(f"Interrupted. {words()}")
        raise


class _Here(Struct, frozen=True):
    screen: Screen

    def ask(self, request: Request) -> Any:
        with _in_place(request):
            return serve.answer(request)

    @contextmanager
    def receive(self, request: Request) -> Iterator[Delivery]:
        with _saying_what_is_kept(lambda: runs.what_is_kept(request), self.screen):
            folder, delivery = self._recorded(request)
            yield delivery
        collect.discard(folder)

    def _recorded(self, request: Request) -> tuple[str, Delivery]:
        screen, inbox = self.screen, signals.Inbox()
        with _in_place(request):
            if request["verb"] == "run":
                streams = (screen.out, screen.err, screen.say)
                console = supervise.Console(
                    *streams, screen.is_terminal, True, screen.is_merged, (screen.out_file, 2), inbox
                )
                with _passing_signals(inbox, inbox.signals.append, signals.NAMES):
                    folder = supervise.record(request["job"], agent_archive(), console)
            elif request["verb"] == "attach":
                with _passing_signals(inbox, inbox.signals.append, ["SIGINT", "SIGTERM"]):
                    folder = attach.record(request["pid"], request["job"], screen.say, inbox)
            else:
                folder = serve.finished_run(request["id"], screen.out, screen.say)
            return folder, (Path(collect.packed(folder)), runs.read_manifest(folder))


class _Linked(Struct, frozen=True):
    screen: Screen
    place: Place
    python: str

    def ask(self, request: Request) -> Any:
        with closing(Link(self.place, self.python, self.screen.err)) as link:
            return json.loads(list(link.ask(request))[-1][1])

    def _download(self, link: Link, request: Request, path: Path) -> dict[str, Any]:
        screen, size, manifest = self.screen, 0, {}
        frames = link.ask(request | {"is_terminal": screen.is_terminal, "is_merged": screen.is_merged})
        kind, data = next(frames)  # until the agent answers, Ctrl-C just ends the attempt
        inbox = signals.Inbox()
        inbox.is_open = request["verb"] != "fetch"
        # A closed terminal is a lost link, which a program on another machine outlives.
        left_alone = inbox.ignored + (["SIGHUP"] if self.place.host else [])
        names = [name for name in signals.NAMES if name not in left_alone]
        with path.open("wb") as file, _passing_signals(inbox, link.pass_on, names):
            while kind:
                if kind in (serve.OUT, serve.ERR):
                    (screen.out if kind == serve.OUT else screen.err)(data)
                elif kind == serve.SAY:
                    screen.say(json.loads(data))
                elif kind == serve.SIZE:
                    size, inbox.is_open = json.loads(data), False
                elif kind == serve.DATA:
                    file.write(data)
                    screen.transferred(file.tell(), size)
                else:
                    manifest = json.loads(data)
                kind, data = next(frames, (b"", b""))
        return manifest

    @contextmanager
    def receive(self, request: Request) -> Iterator[Delivery]:
        run_id = request["job"]["id"] if "job" in request else request["id"]
        again = f"`gpuwhy fetch{' ' + run_id if run_id else ''}{self.place.flags}` brings what was recorded."
        with scratch_folder() as scratch, closing(Link(self.place, self.python, self.screen.err)) as link:
            try:
                manifest = self._download(link, request, scratch / runs.PACKED)
            except KeyboardInterrupt:
                self.screen.say(f"Interrupted, so the recording may be cut short. {again}")
                raise
            except LostLinkError as error:
                lives = " The program is left running." if request["verb"] == "run" else ""
                raise GpuwhyError(f"{error}{lives} {again}") from error
            except OSError as error:
                raise GpuwhyError(
                    f"Cannot store the run in {scratch}: {error.strerror}. Make room; {again}"
                ) from error
            with _saying_what_is_kept(lambda: again, self.screen):
                yield scratch / runs.PACKED, manifest
            link.send(serve.RECEIVED)


def target(place: Place, python: str | None, screen: Screen) -> Target:
    if place == Place():
        return _Here(screen)
    return _Linked(screen, place, python or ("python3" if place.host or place.container else sys.executable))
