"""gpuwhy export"""

from argparse import Namespace

from gpuwhy.cli import console
from gpuwhy.cli.progress import progress


def run(options: Namespace) -> int:
    with progress() as tell:
        console.open_capture(options.captures, options, tell).export(options.output, options.table)
    return 0
