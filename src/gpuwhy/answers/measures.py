"""The figures that a gate can be put on. One that a capture lacks is absent, and so can never pass."""

from typing import NamedTuple

from gpuwhy.analysis.board.state import board, process_memory
from gpuwhy.analysis.run import Run
from gpuwhy.model.facts import Spread, spread_of
from gpuwhy.model.report import MeasureChange
from gpuwhy.model.trace import Content

TIMES = ("mean", "median", "p99", "max")
Measures = dict[str, list["Reading"]]  # a measure can be known in several ways, the best first


class Reading(NamedTuple):
    value: float
    unit: str
    of: str


def _times(run: Run) -> list[tuple[Spread, str]]:
    engine, flow = run.trace.engine, run.trace.flow
    if run.trace.collected_metrics:
        return []
    if run.loop:
        return [(spread_of(run.loop.steady_ns), "an iteration")]
    if engine and engine.timing:
        return [(engine.timing.inference, "an inference"), (engine.timing.gpu, "an inference on the GPU")]
    return [(flow.latency, "a frame from end to end")] if flow else []


def measures(run: Run) -> Measures:
    window = run.windows.everything.window
    state = board(run.trace, run.gauges, window, run.focus, run.given_iterations)
    held = process_memory(run.gauges, window, run.focus)
    known: dict[str, list[tuple[float | None, str, str]]] = {
        name: [(getattr(spread, f"{name}_ns"), "ns", of) for spread, of in _times(run)] for name in TIMES
    }
    # On a Jetson the process's memory includes the GPU's. Elsewhere the GPU's is the scarcer.
    known["memory"] = [
        (held.peak_bytes if held and held.nvmap_peak_bytes else None, "bytes", "the process with nvmap"),
        (held.traced_gpu_peak_bytes if held else None, "bytes", "traced allocations on the GPU"),
        (held.rss_peak_bytes if held else None, "bytes", "the process's RSS"),
        (state.ram_peak_bytes if state else None, "bytes", "the whole board or GPU"),
        (held.traced_host_peak_bytes if held else None, "bytes", "traced allocations on the host"),
    ]
    if state:
        known["energy"] = [
            (state.joules_per_iteration, "J", "an iteration"),
            (state.energy_joules, "J", "the run" if run.trace.holds(Content.TIMELINE) else "the whole log"),
        ]
        known["power"] = [(state.power_watts_mean, "W", "the whole board or GPU")]
        known["gpu_load"] = [(state.gpu_percent_mean, "%", "the GPU")]
    found = {
        name: [Reading(value, *words) for value, *words in ways if value is not None]
        for name, ways in known.items()
    }
    return {name: ways for name, ways in found.items() if ways}


def changes(before: Measures, after: Measures, items: tuple[float, float] | None) -> list[MeasureChange]:
    """Of the measures that both runs know in the same way."""
    found = []
    for name, ways in before.items():
        pairs = ((first, second) for first in ways for second in after.get(name, ()) if first.of == second.of)
        if pair := next(pairs, None):
            first, second = pair
            scale = items[0] / items[1] if items and name in (*TIMES, "energy") else 1
            change = second.value * scale / first.value - 1 if first.value else None
            found.append(MeasureChange(name, first.unit, first.of, first.value, second.value, change))
    return found
