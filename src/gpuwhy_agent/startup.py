"""What runs first in every Python process of a recorded program."""

import atexit
import json
import os
import sys

from gpuwhy_agent import instrumentation, tracker

RUN_VARIABLE = "GPUWHY_RUN"
OUR_FRAMES = 20
SETTINGS, ARCHIVE = "settings.json", "agent.pyz"

# It may be imported by any Python, and must leave another sitecustomize working.
SITECUSTOMIZE = f"""\
import os, sys
_here = os.path.dirname(os.path.abspath(__file__))
_agent = os.path.join(os.path.dirname(_here), "{ARCHIVE}")
sys.path[:] = [_each for _each in sys.path if os.path.abspath(_each) != _here]
_self = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = _self
if sys.version_info >= (3, 6):
    sys.path.insert(0, _agent)
    from gpuwhy_agent import api, startup
    sys.path.append(sys.path.pop(0))
    startup.begin(os.path.dirname(_here))
"""


def _allow_for_our_frames() -> None:
    """The program can recurse as deep as it could, and sees the limit that it set."""
    get, put = sys.getrecursionlimit, sys.setrecursionlimit
    vars(sys).update(
        getrecursionlimit=lambda: get() - OUR_FRAMES,
        setrecursionlimit=lambda limit: put(min(limit + OUR_FRAMES, 2**31 - 1) if limit > 0 else limit),
    )
    put(get() + OUR_FRAMES)


def begin(folder: str) -> None:
    try:
        with open(os.path.join(folder, SETTINGS), encoding="utf-8") as file:
            settings = json.load(file)
    except OSError:
        return  # the run is over, and the program was left running
    tracker.TRACKER.begin(folder, settings)
    atexit.register(tracker.TRACKER.end)
    instrumentation.install_at_start(settings["roots"])
    tracker.TRACKER.poll()
    if settings["roots"]:
        _allow_for_our_frames()
