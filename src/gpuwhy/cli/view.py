"""gpuwhy view"""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gpuwhy.api.capture import Capture
from gpuwhy.api.inputs import members
from gpuwhy.api.loading import Choices, load
from gpuwhy.api.opening import capture_of
from gpuwhy.api.pages import RankPages
from gpuwhy.cli import console
from gpuwhy.cli.progress import progress
from gpuwhy.files import atomic_output
from gpuwhy.viewer import page, server


def _captures(
    options: Namespace, choices: Choices, tell: Callable[[str], None]
) -> tuple[Capture, Capture | None]:
    later = choices._replace(loop=console.loop_of(options, -1))
    capture = capture_of(load(options.captures, choices, tell), options.source)
    return capture, capture_of(
        load([options.compare], later, tell), options.source
    ) if options.compare else None


def run(options: Namespace) -> int:
    choices = Choices(
        options.device, options.iterations, options.iteration_range, loop=console.loop_of(options)
    )
    of_rank = predict = of_window = None
    with progress() as tell:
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
            of_window = None if after else partial(capture._page_data, None)
            inputs = capture._inputs + (after._inputs if after else [])
    if options.output:
        with atomic_output(options.output, inputs) as path:
            page.write(data, path)
        return 0
    serving = server.start(data, options.port, not options.no_browser, of_rank, predict, of_window)
    console.write(serving.url + "\n")
    print("Serving the viewer at that address. Ctrl-C stops it.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
    return 0
