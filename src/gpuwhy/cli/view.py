"""gpuwhy view"""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress

from gpuwhy.api.capture import Capture
from gpuwhy.api.inputs import members
from gpuwhy.api.loading import Choices, load
from gpuwhy.api.pages import RankPages
from gpuwhy.cli import console
from gpuwhy.files import atomic_output
from gpuwhy.viewer import page, server


def _captures(
    options: Namespace, choices: Choices, tell: Callable[[str], None]
) -> tuple[Capture, Capture | None]:
    later = choices._replace(loop=console.loop_of(options, -1))
    capture = Capture(load(options.captures, choices, tell), options.source)
    return capture, Capture(load([options.compare], later, tell), options.source) if options.compare else None


def run(options: Namespace) -> int:
    part = None if isinstance(options.window, str) else options.window
    choices = Choices(
        options.device, options.iterations, options.iteration_range, part, loop=console.loop_of(options)
    )
    of_rank = predict = None
    with console.progress() as tell:
        job = (
            console.job_report(options, "all", tell)._data
            if console.is_job(options) and not options.compare
            else None
        )
        if job and job.ranks:
            places = members(options.captures[0], is_absolute=True)
            of_rank = RankPages(job, choices, options.source, options.window, not options.output, places).data
            data, inputs = of_rank(None, tell), [*options.captures, *places.values()]
        else:
            capture, after = _captures(options, choices, tell)
            data, predict = capture._page_data(after, options.window), capture._predictor(after)
            inputs = capture._inputs + (after._inputs if after else [])
    if options.output:
        with atomic_output(options.output, inputs) as partial:
            page.write(data, partial)
        return 0
    serving = server.start(data, options.port, not options.no_browser, of_rank, predict)
    console.write(serving.url + "\n")
    print("Serving the viewer at that address. Ctrl-C stops it.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
    return 0
