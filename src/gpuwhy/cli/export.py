"""gpuwhy export"""

from argparse import Namespace

from gpuwhy.cli import console


def run(options: Namespace) -> int:
    with console.progress() as tell:
        console.open_capture(options.captures, options, tell).export(options.output, options.table)
    return 0
