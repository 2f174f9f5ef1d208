"""A run's time after named fixes, faster kernels or ranges, or removed calls."""

from collections.abc import Mapping, Sequence

from gpuwhy.analysis.loops.noise import margin_ns
from gpuwhy.analysis.replay.change import Change, Fix
from gpuwhy.analysis.replay.predict import Price, Times
from gpuwhy.answers import element_prediction, request_prediction
from gpuwhy.findings import named_changes, phrases
from gpuwhy.findings.catalogue import rule_named
from gpuwhy.findings.diagnoser import Diagnoser
from gpuwhy.findings.rule import Estimate
from gpuwhy.findings.rules import hot_line, straggler
from gpuwhy.model import shares
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.records import replace
from gpuwhy.model.report import FORMAT_VERSION, Prediction
from gpuwhy.model.trace import Content, Trace
from gpuwhy.model.units import listed, share
from gpuwhy.render.sentences import prediction as sentences

# Two runs of one program differ by more than its iterations do. The GPU's own work differs the least.
MIN_NOISE, MAX_NOISE = 0.05, 0.5


def _check_replayable(trace: Trace) -> None:
    name = listed([source.path for source in trace.sources])
    if trace.collected_metrics:
        raise GpuwhyError(
            f"{name} collected metrics, so its times are not the program's own. Record again without them."
        )
    if not trace.holds(Content.TIMELINE):
        raise GpuwhyError(
            f"{name} has no timeline to replay. `gpuwhy report` says what it shows; `gpuwhy run` records one."
        )


def _less(price: Price, estimate: Estimate, units: int) -> Price:
    """A saving that the replay cannot give, such as a straggler's, is taken off its result."""

    def less(times: Times, part: float) -> Times:
        unit_ns = round(times.unit_ns * (1 - part))
        return Times(unit_ns, times.run_ns - (times.unit_ns - unit_ns) * units)

    return Price(
        less(price.expected, estimate.share),
        less(price.slowest, estimate.low_share),
        less(price.fastest, estimate.high_share),
        less(price.hopeful, estimate.high_share),
        price.least_ns,
    )


def _at_most(estimate: Estimate) -> Prediction:
    """Samples cannot be replayed, but they bound a saving."""
    before_ns, after_ns = estimate.whole_ns, round(estimate.whole_ns * (1 - estimate.share))
    summary = sentences.change("The run", before_ns, after_ns, after_ns, before_ns)
    found = Prediction.of_figures(summary, "run", before_ns, after_ns, 0, [estimate.assumption], [])
    return replace(found, high_ns=before_ns, run_baseline_ns=before_ns, run_predicted_ns=after_ns)


def prediction(
    diagnoser: Diagnoser,
    fix_ids: Sequence[str],
    speedups: Mapping[str, float],
    removed: Sequence[str],
    workers: Mapping[str, int],
    queues: Sequence[str] = (),
) -> Prediction:
    run, notes, estimates = diagnoser.run, [], []
    rules = [rule_named(each) for each in dict.fromkeys(fix_ids)]
    names_element = run.elements and speedups and all(each in run.elements.by_name for each in speedups)
    if run.elements and (
        run.is_about_elements or queues or names_element or any(each.is_of_elements for each in rules)
    ):
        if removed or workers:
            raise GpuwhyError(
                "A GStreamer pipeline takes --fix, --speedup and --queue only. Leave out the rest."
            )
        return element_prediction.prediction(diagnoser, run.elements, rules, speedups, queues)
    if queues:
        raise GpuwhyError("--queue needs the elements of a GStreamer pipeline. Record one with `gpuwhy run`.")
    is_asked = any(each.is_of_requests for each in rules)
    if run.served and (run.is_about_requests or is_asked):
        if removed or workers:
            raise GpuwhyError(
                "The latency of requests is predicted for --fix and --speedup only. Leave out the rest."
            )
        return request_prediction.prediction(diagnoser, run.served, rules, speedups)
    line = diagnoser.diagnosis(hot_line.RULE) if rules == [hot_line.RULE] else None
    if line and line.estimate and not (speedups or removed or workers):
        return _at_most(line.estimate)
    _check_replayable(run.trace)
    fixes = named_changes.speedups(run.nesting, speedups)
    fixes += [named_changes.removal(run.activity, each) for each in removed]
    fixes += [
        named_changes.workers(run.nesting, run.pipeline, run.focus, pattern, count)
        for pattern, count in workers.items()
    ]
    for rule in rules:
        diagnosis = diagnoser.diagnosis(rule)
        if diagnosis and diagnosis.fix:
            fixes.append(diagnosis.fix)
        elif diagnosis and diagnosis.estimate:
            estimates.append(diagnosis.estimate)
        elif (
            rule is straggler.RULE
            and run.job is None
            and any(each.rank is not None for each in run.trace.processes)
        ):
            raise GpuwhyError(
                f"{rule.id} needs the captures of all ranks, and this holds one. Run whatif on the folder of all ranks."
            )
        else:
            others = [other.id for other, found in diagnoser.fired() if found.fix or found.estimate]
            notes.append(sentences.nothing_to_change(rule.id, others))
    fix, replayer, focus = sum(fixes, Fix(Change(), "")), run.replayer, run.focus
    before, price = replayer.baseline, replayer.price(fix)
    for estimate in estimates:
        price = _less(price, estimate, replayer.units)
    # Another run of the same program would differ by the noise between iterations.
    margin = margin_ns(run.loop.evened_ns) if run.loop and focus.iteration_count else None
    noise = min(max(share(margin or 0, before.unit_ns), MIN_NOISE), MAX_NOISE)
    if moved := replayer.moved_wait(fix.expected):
        notes.append(phrases.moved_wait(*moved))
    if binding := replayer.binding(fix.expected):
        notes.append(sentences.binds(binding))
    if price.expected != before and share(replayer.unknown_ns, before.unit_ns) >= shares.SMALL:
        notes.append(sentences.unknown_waits(share(replayer.unknown_ns, before.unit_ns)))
    if share(replayer.inferred_ns, before.unit_ns) >= shares.SMALL:
        notes.append(sentences.INFERRED_WAITS)
    floor = replayer.floor(fix.expected)
    if replayer.pinned_share:
        notes.append(sentences.pinned(replayer.pinned_share))
    if not run.trace.holds(Content.GPU_WORK):
        notes.append(sentences.NO_GPU_WORK)
    assumptions = [each.assumption for each in fixes] + [each.assumption for each in estimates]
    result = Prediction(
        format_version=FORMAT_VERSION,
        simulated=run.trace.simulated,
        summary="",
        unit="iteration" if focus.iteration_count else "run",
        baseline_ns=before.unit_ns,
        predicted_ns=price.expected.unit_ns,
        low_ns=round(
            max(
                price.fastest.unit_ns * (1 - noise),
                min(price.least_ns * (1 - shares.NOISE), price.fastest.unit_ns),
            )
        ),
        high_ns=round(price.slowest.unit_ns * (1 + noise)),
        floor_ns=min(round(floor.ns), price.expected.unit_ns),
        floor_resource=sentences.resource(floor.resource),
        recorded_ns=round(focus.length_ns / replayer.units),
        run_baseline_ns=before.run_ns,
        run_predicted_ns=price.expected.run_ns,
        pinned_share=replayer.pinned_share,
        replayed_share=replayer.replayed_share,
        assumptions=[*assumptions, sentences.ALWAYS_ASSUMED],
        notes=notes,
        critical_path=replayer.critical_path(Change()),
        critical_path_after=replayer.critical_path(fix.expected),
    )
    noun = run.scale.noun if focus.iteration_count else None
    return replace(
        result, summary=sentences.summary(result, noun, bool(fix_ids or speedups or removed or workers))
    )
