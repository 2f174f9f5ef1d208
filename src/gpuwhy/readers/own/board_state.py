"""What the agent notes beside a run: the board's settings, tegrastats, and the program's memory."""

import re

import msgspec
import numpy as np

from gpuwhy.model.deferred import pl
from gpuwhy.model.facts import BoardFacts, Gauge, completed
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Counters, Trace
from gpuwhy.readers.text import cleaning, gpu_log, tegrastats
from gpuwhy_agent.monitors import GPU_FIELDS


class Settings(msgspec.Struct):
    model: str | None = None
    nvpmodel: str = ""
    jetson_clocks: str = ""
    modes: str = ""


def _budget(name: str) -> tuple[bool, bool, int]:
    """A mode's name gives its watts, unless it has no limit."""
    watts = re.search(r"(\d{1,4})W", name)
    return "MAXN" in name, "SUPER" in name, int(watts[1]) if watts else 0


def _faster_mode(modes: list[tuple[int, str]], current: str) -> tuple[int, str] | None:
    """Of modes with equal watts, the one with the most cores."""
    faster = [each for each in modes if _budget(each[1]) > _budget(current)]
    return max(
        faster,
        key=lambda each: (_budget(each[1]), "ALL" in each[1], re.findall(r"(\d)CORE", each[1])),
        default=None,
    )


def board(settings: Settings, log: bytes) -> Trace:
    mode = re.search(r"NV Power Mode: *(\S.*)", settings.nvpmodel + "\n" + settings.jetson_clocks)
    gpu, memory = (
        re.search(rf"^{unit} MinFreq=(\d{{1,15}}) MaxFreq=(\d{{1,15}})", settings.jetson_clocks, re.MULTILINE)
        for unit in ("GPU", "EMC")
    )
    modes = [(int(number), name) for number, name in re.findall(r"ID=(\d{1,4}) NAME=(\S+)", settings.modes)]
    facts = BoardFacts(
        faster_mode=_faster_mode(modes, mode[1]) if mode else None,
        knows_modes=bool(mode and modes),
        model=settings.model,
        power_mode=mode[1].strip() if mode else None,
        gpu_min_mhz=int(gpu[1]) / 1e6 if gpu else None,
        gpu_max_mhz=int(gpu[2]) / 1e6 if gpu else None,
        memory_max_mhz=int(memory[2]) / 1e6 if memory else None,
    )
    trace = tegrastats.read_log([cleaning.decoded(log)]) or Trace()
    return replace(trace, board=completed(facts, trace.board or facts))


def gpu(log: bytes) -> Trace:
    """Each line has the time, and then a row of nvidia-smi's."""
    rows = re.findall(r"^([1-3]\d{12})\d{6} (\d.*)$", log.decode(errors="replace"), re.MULTILINE)
    titles = ["timestamp", *GPU_FIELDS.split(",")]
    dated = ([str(np.datetime64(int(ms), "ms")), *row.split(",")] for ms, row in rows)
    whole = [each for each in dated if len(each) == len(titles)]
    return gpu_log.trace_of(pl.DataFrame(whole, dict.fromkeys(titles, pl.String), orient="row"))


def memory(log: bytes) -> Trace:
    """Each line has the time, and the kB of RSS and of nvmap, which is -1 without root."""
    rows = (
        np.array(re.findall(rb"^(1\d{18}|[23]\d{18}) (\d{1,15}) (-?\d{1,15})$", log, re.MULTILINE))
        .reshape(-1, 3)
        .astype(np.int64)
    )
    counters = Counters(np.repeat(rows[:, 0], 2), np.tile([0, 1], len(rows)), rows[:, 1:].ravel() / 1024)
    return Trace(
        [Gauge.RSS.value, Gauge.NVMAP.value], counters=counters.take(counters.value >= 0), epoch_ns=0
    )
