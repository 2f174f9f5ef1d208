"""What a command is doing, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpuwhy.model.parallel import ticking
from gpuwhy.model.units import printable

QUIET_S = 0.5  # shorter work shows no progress
FRAME_S = 0.1


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", style="status.spinner")
    line = Live(spinner, console=Console(stderr=True), auto_refresh=False, transient=True)
    try:
        with ticking(
            lambda: line.refresh() if line.is_started else line.start(refresh=True), QUIET_S, FRAME_S
        ):
            yield lambda text: spinner.update(text=Text(printable(text)))
    finally:
        line.stop()
