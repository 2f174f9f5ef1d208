"""gpuwhy compare"""

import sys
from argparse import Namespace

import gpuwhy
from gpuwhy.cli import console
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.units import percent

GATE_FAILED = 1


def run(options: Namespace) -> int:
    if options.after is None and len(options.loop) != 2:
        raise GpuwhyError("Name two captures, or one capture and two of its loops: --loop 1 --loop 2.")
    paths = [options.before, options.after or options.before]
    with console.progress() as tell:
        before, after = (console.open_capture([paths[side]], options, tell, side) for side in (0, -1))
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
