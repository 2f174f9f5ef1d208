"""What the commands that reach a target share."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from gpuwhy.model.units import printable, size
from gpuwhy.record.job import Place
from gpuwhy.record.target import Screen, Target, target

BAR_WIDTH = 30


def say(text: str) -> None:
    with suppress(OSError):
        print(f"gpuwhy: {printable(text)}", file=sys.stderr, flush=True)


def _writer(stream: TextIO) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        with suppress(OSError):  # a closed pipe must not cost the recording
            stream.buffer.write(data)
            stream.buffer.flush()

    return write


def _transferred(done: int, whole: int) -> None:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        bar = ("#" * (BAR_WIDTH * done // max(whole, done))).ljust(BAR_WIDTH)
        text = f"\rFetching [{bar}] {size(done)} of {size(whole)}  "
        print(text, end="\n" if done >= whole else "", file=sys.stderr, flush=True)


def place_of(options: Namespace) -> Place:
    return Place(options.on, options.container, options.sudo)


def target_of(options: Namespace) -> Target:
    out = sys.stderr if getattr(options, "json", False) else sys.stdout
    number, is_merged = 1 if out is sys.stdout else 2, False
    with suppress(OSError):
        is_merged = os.path.sameopenfile(number, 2)
    screen = Screen(_writer(out), _writer(sys.stderr), say, _transferred, out.isatty(), is_merged, number)
    return target(place_of(options), options.python, screen)
