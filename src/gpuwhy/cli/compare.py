"""gpuwhy compare"""

import sys
from argparse import Namespace

import gpuwhy
from gpuwhy.cli import console
from gpuwhy.cli.budgets import MEASURES
from gpuwhy.cli.progress import progress
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import ComparisonData, MeasureChange
from gpuwhy.model.units import listed, percent
from gpuwhy.render.document import Text
from gpuwhy.render.sentences import comparison as sentences

GATE_FAILED = 1


def _chosen(result: ComparisonData, name: str, paths: list[str]) -> MeasureChange:
    for each in result.measures:
        if each.name == name:
            return each
    how = sentences.HOW_TO_MEASURE.get(name, sentences.NEEDS_ITERATIONS)
    others = listed([each.name for each in result.measures if each.name in MEASURES]) or "none"
    raise GpuwhyError(
        f"{paths[0]} and {paths[1]} do not both have the measure {name}. {how} Both have: {others}."
    )


def run(options: Namespace) -> int:
    if options.after is None and len(options.loop) != 2:
        raise GpuwhyError("Name two captures, or one capture and two of its loops: --loop 1 --loop 2.")
    paths = [options.before, options.after or options.before]
    with progress() as tell:
        before, after = (console.open_capture([paths[side]], options, tell, side) for side in (0, -1))
        tell("Comparing")
        result = gpuwhy.compare(before, after, options.items and tuple(options.items))
    change, document = result.change, result._document()
    if options.on != "mean" or (result.unit == "log" and options.fail_above is not None):
        measure = _chosen(result._data, options.on, paths)
        change = measure.change if measure.change is not None else float(measure.after > 0) * 1e9
        document = [Text(sentences.of_measure(measure), "strong"), *document]
    console.show(result, options, before._inputs + after._inputs, document)
    # With items, the gate is on the fall in items a second.
    worse = change / (1 + change) if options.items and options.on == "mean" else change
    if options.fail_above is None or worse <= options.fail_above:
        return 0
    print(
        f"gpuwhy: worse by {percent(worse)}, which is above the limit of {100 * options.fail_above:g}%.",
        file=sys.stderr,
    )
    return GATE_FAILED
