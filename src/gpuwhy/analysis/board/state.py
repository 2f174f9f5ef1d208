"""The board's state, and the program's own memory, over a window."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuwhy.analysis.run import Run, Selection
from gpuwhy.model.arrays import FOREVER, NEVER, Floats, Ints, no_ints, pick
from gpuwhy.model.facts import MIB, Gauge
from gpuwhy.model.insights import Board, ProcessMemory
from gpuwhy.model.report import Window
from gpuwhy.model.trace import Content
from gpuwhy.model.units import SECOND

IDLE_QUANTILE = 0.05  # of the memory controller's load over the whole log
MIN_GROWTH_SAMPLES = 5


def series(run: Run, gauge: Gauge, window: Window | None = None) -> tuple[Ints, Floats]:
    """The samples in a window. Where it is shorter than their period, the one that ends it."""
    time, values = run.series.get(gauge.value, (no_ints(), np.empty(0)))
    low, high = np.searchsorted(time, [window.start_ns, window.end_ns + 1]) if window else (0, len(time))
    high += low == high and 0 < low < len(time)
    return time[low:high], values[low:high]


def at_times(run: Run, gauge: Gauge, times: Ints) -> Floats:
    """The value in force at each time, or NaN before the first."""
    when, values = series(run, gauge)
    return pick(values, np.searchsorted(when, times, side="right") - 1, np.nan)


def _of(values: Floats, statistic: Callable[[Floats], Any], factor: float = 1) -> Any:
    return float(statistic(values)) * factor if len(values) else None


def _bytes(values: Floats) -> int | None:
    return round(float(values.max()) * MIB) if len(values) else None


def _bandwidth(run: Run, window: Window) -> tuple[float | None, float | None]:
    """The memory controller's traffic above its idle level, and that level. Its load is of its current clock."""
    facts = run.trace.board
    time, load = series(run, Gauge.MEMORY)
    traffic = (
        load / 100 * at_times(run, Gauge.MEMORY_CLOCK, time) * 1e6 * ((facts and facts.bus_bytes) or np.nan)
    )
    known = ~np.isnan(traffic)
    chosen = series(run, Gauge.MEMORY, window)[0]
    inside = known & (time >= chosen.min(initial=FOREVER)) & (time <= chosen.max(initial=NEVER))
    if not inside.any():
        return None, None
    idle = float(np.quantile(traffic[known], IDLE_QUANTILE))
    return max(float(traffic[inside].mean()) - idle, 0.0), idle


def board(selection: Selection) -> Board | None:
    run, facts, window = selection.run, selection.run.trace.board, selection.window
    if facts is None:
        return None

    def values(gauge: Gauge) -> Floats:
        return series(run, gauge, window)[1]

    time, watts = series(run, Gauge.RAM, window)[0], _of(values(Gauge.POWER), np.mean)
    length_ns = (
        window.length_ns
        if run.trace.holds(Content.TIMELINE)
        else int(time[-1] - time[0])
        if facts.has_times and len(time)
        else None
    )
    each_joules = None
    if run.focus.iteration_count and len(steady := series(run, Gauge.POWER, run.focus.window)[1]):
        each_joules = float(steady.mean()) * run.focus.window.length_ns / run.focus.iteration_count / SECOND
    elif (
        watts is not None and length_ns and run.expected_iterations and not run.trace.holds(Content.TIMELINE)
    ):
        each_joules = watts * length_ns / SECOND / run.expected_iterations
    used, idle = _bandwidth(run, window)
    return Board(
        model=facts.model,
        power_mode=facts.power_mode,
        clocks_pinned=None if facts.gpu_max_mhz is None else facts.gpu_min_mhz == facts.gpu_max_mhz,
        samples=len(time),
        duration_ns=length_ns,
        gpu_percent_mean=_of(values(Gauge.GPU), np.mean),
        gpu_percent_max=_of(values(Gauge.GPU), np.max),
        gpu_mhz_mean=_of(values(Gauge.GPU_CLOCK), np.mean),
        cpu_percent_mean=_of(values(Gauge.CPU), np.mean),
        cores=facts.cores,
        cores_off=facts.cores_off,
        memory_percent_mean=_of(values(Gauge.MEMORY), np.mean),
        ram_peak_bytes=_bytes(values(Gauge.RAM)),
        ram_total_bytes=round(facts.ram_mib * MIB) if facts.ram_mib else None,
        swap_peak_bytes=_bytes(values(Gauge.SWAP)),
        temperature_max=_of(values(Gauge.TEMPERATURE), np.max),
        power_watts_mean=watts,
        power_watts_max=_of(values(Gauge.POWER), np.max),
        energy_joules=watts * length_ns / SECOND if watts is not None and length_ns else None,
        joules_per_iteration=each_joules,
        bytes_per_second=used,
        idle_bytes_per_second=idle,
        peak_bytes_per_second=facts.memory_max_mhz * 1e6 * facts.bus_bytes
        if facts.memory_max_mhz and facts.bus_bytes
        else None,
    )


def _held(run: Run, window: Window) -> tuple[Ints, Floats]:
    time, resident = series(run, Gauge.RSS, window)
    return time, resident + np.nan_to_num(at_times(run, Gauge.NVMAP, time))


def _growth(run: Run) -> int | None:
    """From the first third of the steady state to the last, by their medians."""
    focus = run.focus
    time, held = _held(run, focus.window)
    if not focus.iteration_count or len(time) < MIN_GROWTH_SAMPLES:
        return None
    third = len(time) // 3
    elapsed_ns = float(np.median(time[-third:]) - np.median(time[:third]))
    grown = float(np.median(held[-third:]) - np.median(held[:third])) * MIB
    return round(grown / elapsed_ns * focus.window.length_ns / focus.iteration_count) if elapsed_ns else None


def process_memory(selection: Selection) -> ProcessMemory | None:
    run, window = selection.run, selection.window
    (time, held), mapped = _held(run, window), series(run, Gauge.NVMAP, window)[1]
    on_gpu, on_host = (series(run, gauge, window)[1] for gauge in (Gauge.TRACED_GPU, Gauge.TRACED_HOST))
    if not (len(time) or len(on_gpu) or len(on_host)):
        return None
    unexplained = None
    if len(time) and held.max() > 0 and (len(on_gpu) or len(on_host)):
        # RSS does not hold the GPU's memory, so that counts only where nvmap was read.
        counted = [Gauge.TRACED_HOST, *[Gauge.TRACED_GPU] * bool(len(mapped))]
        traced = sum(float(np.nan_to_num(at_times(run, each, time[[held.argmax()]]))[0]) for each in counted)
        unexplained = max(1 - traced / float(held.max()), 0.0)
    return ProcessMemory(
        peak_bytes=_bytes(held),
        rss_peak_bytes=_bytes(series(run, Gauge.RSS, window)[1]),
        nvmap_peak_bytes=_bytes(mapped),
        growth_bytes_per_iteration=_growth(run),
        traced_gpu_peak_bytes=_bytes(on_gpu),
        traced_host_peak_bytes=_bytes(on_host),
        unexplained_share=unexplained,
    )
