"""gpuwhy compare"""

import sys
from argparse import Namespace

import gpuwhy
from gpuwhy.cli import console
from gpuwhy.model.units import percent

GATE_FAILED = 1


def run(options: Namespace) -> int:
    paths = [options.before, options.after]
    with console.progress() as tell:
        before, after = (console.open_capture([path], options, tell) for path in paths)
        tell("Comparing")
        result = gpuwhy.compare(before, after, options.items and tuple(options.items))
    console.show(result, options, paths)
    # With items, the gate is on the fall in items a second.
    worse = result.change / (1 + result.change) if options.items else result.change
    if options.fail_above is None or worse <= options.fail_above:
        return 0
    print(
        f"gpuwhy: worse by {percent(worse)}, which is above the limit of {100 * options.fail_above:g}%.",
        file=sys.stderr,
    )
    return GATE_FAILED
