"""Run the program under its profiler, start and stop the recording, and leave nothing running."""

import contextlib
import glob
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

from gpuwhy_agent import AgentError, collect, monitors, plan, processes, runs, startup, tools, tracker
from gpuwhy_agent.outlets import Outlet

WRITING_S = 600.0  # the longest that a profiler may take to write its file once it is asked to
MIN_FREE_BYTES = 1 << 18
# nsys would mix its own progress into the program's output, so the program writes past it.
_REDIRECT = 'o=$1 e=$2; shift 2; exec "$@" >>"$o" 2>>"$e"'


class Console(NamedTuple):
    out: Callable[[bytes], None]
    err: Callable[[bytes], None]
    say: Callable[[str], None]
    is_terminal: bool
    is_local: bool  # the program then shares our input and, except under nsys, gets Ctrl-C directly
    interrupted: threading.Event
    is_merged: bool = False  # both streams go to one place, where their order matters
    heirs: Tuple[int, int] = (
        subprocess.DEVNULL,
        subprocess.DEVNULL,
    )  # take what a daemon writes after the run


def _environment(job: plan.Job, folder: str) -> Dict[str, str]:
    env = dict(os.environ, PYTHONUNBUFFERED=os.environ.get("PYTHONUNBUFFERED", "1"))
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.join(folder, "site"), env.get("PYTHONPATH")]))
    env[startup.RUN_VARIABLE] = folder
    if job["range"]:
        env["NSYS_NVTX_PROFILER_REGISTER_ONLY"] = "0"  # or only registered strings could start a capture
    return env


def _prepare(job: plan.Job, chosen: plan.Plan, folder: str, archive: bytes) -> None:
    os.makedirs(os.path.join(folder, "site"))
    roots = [os.getcwd(), *map(os.path.abspath, job["source"])]
    settings = {
        "sink": {"nsys": "nvtx", "nvprof": "nvtx", "torch": "torch"}.get(chosen.backend, "host"),
        "roots": roots if job["instrument"] else [],
        "gated": bool(job["start_later"] or job["delay"]),
        "range": job["range"] if any(each.startswith("--nvtx-capture") for each in chosen.prefix) else None,
        "memory": job["memory"],
        "operators": chosen.backend == "nsys"
        and job["instrument"]
        and "--pytorch" not in " ".join(job["extra"]),
        "gate": [job["range"], job["skip"]] if "--profile-from-start" in chosen.prefix else None,
    }
    contents = {
        startup.ARCHIVE: archive,
        startup.SETTINGS: json.dumps(settings).encode(),
        runs.SUPERVISOR: b"%d" % os.getpid(),
        os.path.join("site", "sitecustomize.py"): startup.SITECUSTOMIZE.encode(),
    }
    for name, content in contents.items():
        with open(os.path.join(folder, name), "wb") as file:
            file.write(content)
    collect.sources(folder, roots[1:] or ([] if plan.is_python(job["command"]) else roots))


class _Run:
    def __init__(self, job: plan.Job, chosen: plan.Plan, folder: str, console: Console) -> None:
        self.job, self.plan, self.folder, self.console = job, chosen, folder, console
        self.outlets: List[Outlet] = []
        self.is_nsys = chosen.backend == "nsys"
        self.started: Optional[float] = None
        self.stopped: Optional[float] = None
        self.filled_disk = False

    def launch(self, env: Dict[str, str]) -> None:
        job, console, command = self.job, self.console, self.job["command"]
        streams: Dict[str, Any] = {
            "stdin": None if console.is_local and not job["keep_running"] else subprocess.DEVNULL
        }
        with contextlib.ExitStack() as files:
            if os.name == "posix":
                kind = "file" if job["keep_running"] else "terminal" if console.is_terminal else "pipe"
                for name, deliver in (("stdout", console.out), ("stderr", console.err)):
                    if not (self.outlets and console.is_merged):
                        self.outlets.append(Outlet(os.path.join(self.folder, name), kind, deliver))
                    flags = os.O_WRONLY | os.O_APPEND | os.O_NOCTTY
                    streams[name] = files.enter_context(open(os.open(self.outlets[-1].path, flags), "wb"))
                if self.is_nsys:
                    command = [
                        "sh",
                        "-c",
                        _REDIRECT,
                        "sh",
                        self.outlets[0].path,
                        self.outlets[-1].path,
                        *command,
                    ]
                    log = files.enter_context(open(os.path.join(self.folder, "profiler.log"), "wb"))
                    streams.update(stdout=log, stderr=log)
                # nsys would pass Ctrl-C on at once, and a program that dies loses the events that it has buffered.
                # It takes the program out of the terminal's session in any case.
                is_stopped_by_us = job["keep_running"] or bool(self.plan.session)
                streams["start_new_session"] = is_stopped_by_us or not console.is_local
            self.gets_ctrl_c = not streams.get("start_new_session")
            try:
                # Bytes, since under the C locale Python 3.6 cannot pass other characters.
                words = [encoded(each) for each in self.plan.prefix + command]
                self.process = subprocess.Popen(words, env=env, **streams)
            except OSError as error:
                raise AgentError(
                    f"{(self.plan.prefix + command)[0]} cannot be run: {error.strerror}."
                ) from error
        self.launched = time.time()

    def _has(self, name: str) -> bool:
        return bool(glob.glob(os.path.join(glob.escape(self.folder), name)))

    def _has_report(self) -> bool:
        return self._has("capture.*rep") or self._has("capture.qdstrm")

    def _session(self, verb: str) -> None:
        tools.output_of([self.plan.prefix[0], verb, f"--session={self.plan.session}"], WRITING_S)

    def _start_if_due(self) -> None:
        if self.job["start_later"]:
            if not self._has(tracker.START):
                return
            if self.is_nsys:
                self._session("start")
            self.console.say("Recording.")
        elif time.time() < self.launched + (self.job["delay"] or 0):
            return
        runs.signal_run(self.folder, tracker.START)
        self.started = time.time()

    def _is_over(self) -> bool:
        """Whether the recording should end. nsys and nvprof time a plain duration themselves."""
        ours = self.plan.backend not in ("nsys", "nvprof") or self.job["start_later"]
        duration = self.job["duration"]
        timed_out = ours and duration and self.started and time.time() > self.started + duration
        return bool(timed_out) or self._has(tracker.STOP) or self.console.interrupted.is_set()

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and not is_done() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _interrupt(self) -> None:
        """Every profiler writes its file on Ctrl-C, and Python runs its exit handlers."""
        if os.name == "posix" and not (
            self.gets_ctrl_c and self.console.interrupted.is_set() and os.isatty(0)
        ):
            alone = self.plan.prefix or self.gets_ctrl_c
            with contextlib.suppress(OSError):
                (os.kill if alone else os.killpg)(self.process.pid, signal.SIGINT)

    def _stop(self) -> None:
        self.stopped = time.time()
        runs.signal_run(self.folder, tracker.STOP)
        interrupted = self.console.interrupted.is_set()
        if self.plan.session:
            self._session("stop")
            # An older nsys gives up at a Ctrl-C that comes while it writes.
            self._wait(processes.GRACE_S if interrupted else 0, self._has_report)
            is_writing = "Generating" in tools.text_of(os.path.join(self.folder, "profiler.log"))
            self._wait(WRITING_S if is_writing and interrupted else 0, self._has_report)
        elif self.plan.prefix:
            self._interrupt()
            self._wait(processes.GRACE_S, lambda: False)
            for pid in processes.of_program(self.folder) if not self.job["keep_running"] else ():
                with contextlib.suppress(OSError):  # the profiler waits for a program that ignores Ctrl-C
                    os.kill(pid, signal.SIGTERM)
            self._wait(WRITING_S, lambda: False)
        else:
            self._wait(0 if interrupted else processes.GRACE_S, lambda: not self._has("*.busy"))
        if not self.job["keep_running"] and (interrupted or self._has("*.busy")):
            self._interrupt()
            self._wait(processes.GRACE_S, lambda: False)
        self._wait(WRITING_S if self._has("*.part") else 60, lambda: not self._has("*.busy"))

    def watch(self) -> int:
        """Follow the run to its end, and return the program's exit code, or 0 if we ended it."""
        while self.process.poll() is None:
            if self.started is None:
                self._start_if_due()
            if not self.filled_disk and shutil.disk_usage(self.folder).free < MIN_FREE_BYTES:
                self.filled_disk = True
                self.console.say(f"The disk of {self.folder} is full, so the recording is cut here.")
            if self._is_over():
                self._stop()
                break
            time.sleep(0.02)
        lasted, duration = time.time() - self.launched, self.job["duration"]
        code = self.process.poll()
        code = 128 - code if code and code < 0 else code
        timed_out = duration and self.plan.prefix and lasted >= duration and code in (0, 128 + signal.SIGTERM)
        self.was_cut = bool(self.stopped or timed_out or self.console.interrupted.is_set())
        return 130 if self.console.interrupted.is_set() else 0 if self.was_cut else code or 0


def encoded(text: str) -> Any:
    return text.encode("utf-8", "surrogateescape") if os.name == "posix" else text


def enter_place(job: plan.Job) -> None:
    """Take on the job's folder and environment."""
    for name, value in job["env"].items():
        os.environ[name] = os.fsdecode(encoded(value))
    if os.environ.get("GPUWHY_CACHE"):
        os.environ["GPUWHY_CACHE"] = os.path.abspath(os.environ["GPUWHY_CACHE"])
    if job["cwd"]:
        try:
            os.chdir(os.path.expanduser(os.fsdecode(encoded(job["cwd"]))))
        except OSError as error:
            raise AgentError(f"Cannot work in {job['cwd']}: {error.strerror}. Check --cwd.") from error


def commands(job: plan.Job) -> List[List[str]]:
    """What `record` would run."""
    folder = os.path.join(runs.home(), job["id"])
    ours = [
        f"{name}={value}"
        for name, value in _environment(job, folder).items()
        if os.environ.get(name) != value
    ]
    tegrastats = monitors.tegrastats_command()
    beside = [tegrastats] if tegrastats else []
    return [*beside, ["env", *ours, *plan.make(job, folder).prefix, *job["command"]]]


def record(job: plan.Job, archive: bytes, console: Console) -> str:
    """Record, and return the run's folder."""
    folder = os.path.join(runs.home(), job["id"])
    chosen = plan.make(job, folder)
    run, env = _Run(job, chosen, folder, console), _environment(job, folder)
    facts = runs.manifest(job["command"], chosen.backend, time.time())
    facts.update({name: job[name] for name in ("range", "skip", "delay", "keep")})
    facts.update(tool=next(iter(chosen.prefix), None), board=monitors.board_facts(), is_whole=False)
    try:
        _prepare(job, chosen, folder, archive)
        runs.write_manifest(folder, facts)
        console.say(f"Run {job['id']} on {facts['host']}, with the back end {chosen.backend}.")
        if job["start_later"]:
            console.say(f"Waiting for `gpuwhy start {job['id']}{job['where']}`.")
        run.launch(env)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    guard = None if job["keep_running"] else processes.Guard(folder)
    watching = monitors.Monitors(folder, env)
    try:
        facts["exit_code"] = run.watch()
    except BaseException:
        processes.end_all(folder, run.process)
        raise
    finally:
        watching.stop()
    if run.was_cut and not job["keep_running"]:
        processes.end_all(folder, run.process)
    if guard:
        guard.dismiss()
    daemons = processes.of_program(folder)
    left = daemons if job["keep_running"] else []
    for outlet, heir in zip(run.outlets, console.heirs):
        outlet.close(heir if daemons and not left else None)
    if left:
        console.say(
            f"The program keeps running as process {left[0]}. Its output goes to {run.outlets[0].path}."
        )
    facts.update(left_running=bool(left), began_ns=int(run.launched * 1e9), ended_ns=int(time.time() * 1e9))
    runs.write_manifest(folder, dict(facts, is_whole=not run.filled_disk))
    collect.packed(folder)
    os.remove(os.path.join(folder, runs.SUPERVISOR))
    return folder
