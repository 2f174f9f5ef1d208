"""gpuwhy save"""

from argparse import Namespace

from gpuwhy.cli import console


def run(options: Namespace) -> int:
    with console.progress() as tell:
        console.open_capture(options.captures, options, tell).save(options.output)
    return 0
