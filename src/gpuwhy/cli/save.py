"""gpuwhy save"""

from argparse import Namespace

from gpuwhy.cli import console
from gpuwhy.cli.progress import progress


def run(options: Namespace) -> int:
    with progress() as tell:
        console.open_capture(options.captures, options, tell).save(options.output)
    return 0
