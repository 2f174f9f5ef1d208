"""Predict a run's time after named fixes, faster kernels or ranges, or removed calls."""

import fnmatch
import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from gpuwhy.analysis.loops.noise import margin_ns
from gpuwhy.analysis.replay.change import Change, Fix, cheaper, cut_host, remove, shorten
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.threads.nesting import family
from gpuwhy.findings.catalogue import rule_named
from gpuwhy.findings.ranking import NOISE_SHARE, Diagnoser, moved_in_words
from gpuwhy.model.arrays import Ints, Mask, groups, pick, sum_by
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import FORMAT_VERSION, Prediction
from gpuwhy.model.trace import Content
from gpuwhy.model.units import clipped, counted, duration, listed, number, percent, share, short_kernel_name

CHOICES = 10
_ALWAYS = "Everything else takes as long as it did, the profiler's overhead included."


def _matching(run: Run, names: Ints, pattern: str) -> Mask:
    """Rows whose name is the pattern; failing that, those that contain it, where * and ? are wildcards."""
    exact = run.trace.per_name(names, lambda name: pattern in (name, family(name), short_kernel_name(name)))
    glob = re.compile(fnmatch.translate("*" + pattern.replace("[", "[[]") + "*"), re.IGNORECASE)
    return exact if exact.any() else run.trace.per_name(names, lambda name: bool(glob.match(name)))


def _choices(run: Run, names: Ints, durations: Ints, shown: Callable[[str], str]) -> str:
    totals = sum_by(names, durations, len(run.names))
    longest = (run.names[name] for name in np.argsort(-totals)[: 20 * CHOICES].tolist() if totals[name])
    return ", ".join(list(dict.fromkeys(map(shown, longest)))[:CHOICES]) or "none"


def _speedup(run: Run, pattern: str, factor: float) -> Fix:
    if not 0 < factor < math.inf:
        raise GpuwhyError(
            f"The factor for {pattern!r} must be a number above 0, such as 2 for twice as fast."
        )
    work, ranges = run.work, run.trace.ranges
    kernels = np.flatnonzero(run.activity.is_kernel)
    scope = re.match(r"(kernel|range):(?!:)", pattern)
    names, is_kernel = (
        np.concatenate([work.name[kernels], ranges.name]),
        np.arange(len(kernels) + len(ranges)) < len(kernels),
    )
    wanted = is_kernel == (scope[1] == "kernel") if scope else np.ones(len(names), np.bool_)
    found = np.zeros(len(names), np.bool_)
    found[wanted] = _matching(run, names[wanted], pattern[scope.end() :] if scope else pattern)
    chosen, in_range = (
        np.zeros(len(work), np.bool_),
        np.flatnonzero(found[len(kernels) :] & run.nesting.nests),
    )
    chosen[kernels[found[: len(kernels)]]] = True
    if not chosen.any() and not len(in_range):
        raise GpuwhyError(
            f"No kernel or range matches {pattern!r}. The longest kernels are: "
            f"{_choices(run, work.name[kernels], work.duration[kernels], short_kernel_name)}. The "
            "longest ranges are: "
            f"{_choices(run, ranges.name, ranges.duration, lambda name: clipped(family(name)))}."
        )
    what = [counted(int(chosen.sum()), "kernel")] if chosen.any() else []
    spans = {
        t: Intervals.of(ranges.start[in_range[at]], ranges.end[in_range[at]])
        for t, at in groups(ranges.thread[in_range])
    }
    inside = np.zeros(len(run.calls), np.bool_)
    for thread, part in run.activity.calls_of_thread.items():
        for owner in {thread, run.nesting.works_for.get(thread, thread)} & spans.keys():
            inside[part] |= spans[owner].holds(run.calls.start[part])
    if len(in_range):
        what.append(f"{counted(len(in_range), 'range')} (host code, calls and the GPU work launched inside)")
    chosen |= pick(inside, run.activity.launcher, False)
    change = shorten(np.flatnonzero(chosen), 1 / factor) + cheaper(np.flatnonzero(inside), 1 / factor)
    return Fix(
        change + cut_host(spans, 1 / factor),
        f"{pattern!r} runs {number(factor)} times as fast: {listed(what)}.",
    )


def _removal(run: Run, pattern: str) -> Fix:
    found = _matching(run, run.calls.name, pattern)
    if not found.any():
        choices = _choices(run, run.calls.name, run.calls.duration, str)
        raise GpuwhyError(f"No CUDA call matches {pattern!r}. The longest are: {choices}.")
    launched = np.flatnonzero(pick(found, run.activity.launcher, False))
    text = (
        f"{counted(int(found.sum()), 'call')} of {pattern} go, with any work that they launch, and the "
        "program stays correct."
    )
    return Fix(remove(np.flatnonzero(found)) + shorten(launched, 0.0), text)


def _summary(unit: str, before: int, after: int, low: int, high: int) -> str:
    saved = share(before - after, before)
    if abs(saved) < NOISE_SHARE / 2:
        return (
            f"Estimated: this saves next to nothing. {unit} goes from {duration(before)} to "
            f"{duration(after)}."
        )
    spread = f" (between {duration(low)} and {duration(high)})" if duration(low) != duration(high) else ""
    return (
        f"Estimated: {unit.lower()} goes from {duration(before)} to {duration(after)}{spread}, "
        f"{percent(abs(saved))} {'less' if saved > 0 else 'more'}."
    )


def predict(
    diagnoser: Diagnoser, fix_ids: Sequence[str], speedups: Mapping[str, float], removed: Sequence[str]
) -> Prediction:
    run, notes = diagnoser.run, []
    rules = [rule_named(each) for each in dict.fromkeys(fix_ids)]
    name = listed([source.path for source in run.trace.sources])
    if run.trace.collected_metrics:
        raise GpuwhyError(
            f"{name} collected metrics, so its times are not the program's own. Record again without them."
        )
    if not run.trace.holds(Content.TIMELINE):
        raise GpuwhyError(
            f"{name} has no timeline to replay. `gpuwhy report` says what it shows; `gpuwhy run` records one."
        )
    fixes = [_speedup(run, pattern, factor) for pattern, factor in speedups.items()] + [
        _removal(run, each) for each in removed
    ]
    for rule in rules:
        diagnosis = diagnoser.diagnosis(rule.id)
        if diagnosis and diagnosis.fix:
            fixes.append(diagnosis.fix)
        elif rule.id == "straggler" and any(each.rank is not None for each in run.trace.processes):
            raise GpuwhyError(
                "The replay finds no straggler to change here. `gpuwhy report` on the folder of all ranks "
                "aligns their clocks, and prices one if there is one."
            )
        else:
            found = (
                ", ".join(each for each, known in diagnoser.diagnoses.items() if known.fix and known.fires)
                or "none"
            )
            notes.append(f"{rule.id} finds nothing to change in this capture. These do: {found}.")
    fix = sum(fixes, Fix(Change(), ""))
    replayer, focus = diagnoser.replayer, run.focus
    before, price = replayer.baseline, replayer.price(fix)
    after = price.expected.unit_ns
    # Another run of the same program would differ by the noise between iterations.
    margin = margin_ns(run.iterations.steady_ns) if run.iterations and focus.iteration_count else None
    noise = min(share(margin or 0, before.unit_ns), 0.5)
    low, high = round(price.fastest.unit_ns * (1 - noise)), round(price.slowest.unit_ns * (1 + noise))
    if moved := replayer.moved_wait(fix.expected):
        notes.append(moved_in_words(*moved))
    unit = f"The mean {diagnoser.scene.noun}" if focus.iteration_count else "The run"
    summary = _summary(unit, before.unit_ns, after, low, high)
    if not (fix_ids or speedups or removed):
        summary = f"Replayed with no change, {unit.lower()} takes {duration(before.unit_ns)}."
    elif focus.iteration_count and after == before.unit_ns and price.expected.run_ns != before.run_ns:
        summary = (
            f"{_summary('The run', before.run_ns, price.expected.run_ns, 0, 0)} {unit} stays at "
            f"{duration(after)}."
        )
    if replayer.pinned_share:
        notes.append(
            f"{percent(replayer.pinned_share)} of the GPU's time has no recorded launch, and cannot "
            "start sooner."
        )
    if not len(run.work):
        notes.append("No GPU work was recorded, so every call keeps its recorded length.")
    return Prediction(
        format_version=FORMAT_VERSION,
        simulated=run.trace.simulated,
        summary=summary,
        unit="iteration" if focus.iteration_count else "run",
        baseline_ns=before.unit_ns,
        predicted_ns=after,
        low_ns=low,
        high_ns=high,
        recorded_ns=round(focus.window.length_ns / replayer.units),
        run_baseline_ns=before.run_ns,
        run_predicted_ns=price.expected.run_ns,
        pinned_share=replayer.pinned_share,
        replayed_share=replayer.replayed_share,
        assumptions=[each.assumption for each in fixes] + [_ALWAYS],
        notes=notes,
        critical_path=replayer.critical_path(Change()),
        critical_path_after=replayer.critical_path(fix.expected),
    )
