"""What a command is doing, on stderr."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpuwhy.model.units import printable

QUIET_S = 0.5  # shorter work shows no progress


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    status = Console(stderr=True).status("")
    timer = threading.Timer(QUIET_S, status.start)
    timer.start()
    try:
        yield lambda text: status.update(Text(printable(text)))
    finally:
        timer.cancel()
        timer.join()
        status.stop()
