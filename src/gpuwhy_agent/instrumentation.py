"""Switch on all that watches a Python program from inside."""

import builtins
import os
import sys
from typing import List

from gpuwhy_agent import compilers, concurrency, importing, sampler, tracker
from gpuwhy_agent.passes import Passes
from gpuwhy_agent.rewrite import LOCK, PASSES


def install(roots: List[str], watch_threads: bool) -> None:
    """With no roots, no module is instrumented as it is imported."""
    tracker.install()
    vars(builtins).update({PASSES: Passes(), LOCK: concurrency.timed_if_lock})
    if watch_threads:
        compilers.AFTER_IMPORT.update(concurrency.WRAPPERS)
        for name in [name for name in concurrency.WRAPPERS if name in sys.modules]:
            compilers.after_import(name)
        tracker.TRACKER.on_poll[:] = [sampler.follow_tracker]
        if sys.version_info >= (3, 12):
            os.register_at_fork(before=sampler.pause)
    importing.install(roots)


def uninstall() -> None:
    importing.uninstall()
    concurrency.restore()
