"""gpuwhy view"""

import sys
import time
from argparse import Namespace
from contextlib import suppress

from gpuwhy.cli import console
from gpuwhy.files import atomic_output
from gpuwhy.viewer import page, server


def run(options: Namespace) -> int:
    with console.progress() as tell:
        capture = console.open_capture(options.captures, options, tell)
        after = console.open_capture([options.compare], options, tell) if options.compare else None
        data = capture._page_data(after, options.window)
        if options.output:
            with atomic_output(options.output, capture._inputs + (after._inputs if after else [])) as partial:
                page.write(data, partial)
            return 0
    del capture, after
    serving = server.start(data, options.port, not options.no_browser)
    console.write(serving.url + "\n")
    print("Serving the viewer at that address. Ctrl-C stops it.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
    return 0
