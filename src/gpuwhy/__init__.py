"""gpuwhy says why a CUDA program is slow, and what a fix would save.

The names in __all__ are the public interface; docs/python.md describes them. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gpuwhy.model.errors import CaptureError, GpuwhyError
from gpuwhy.model.version import VERSION

__version__ = VERSION
__all__ = [
    "Capture",
    "CaptureError",
    "Comparison",
    "GpuwhyError",
    "Recording",
    "Report",
    "WhatIf",
    "compare",
    "explain",
    "open",
    "profile",
    "range",
    "recording",
    "report_ranks",
    "start",
    "stop",
    "view",
]

if TYPE_CHECKING:
    from gpuwhy.api import Capture, Comparison, Report, WhatIf, compare, explain, open
    from gpuwhy.api.ranks import report_ranks
    from gpuwhy.in_process import Recording, profile, range, recording, start, stop, view

_HOMES = dict.fromkeys(
    ("Recording", "profile", "range", "recording", "start", "stop", "view"), "gpuwhy.in_process"
)
_HOMES["report_ranks"] = "gpuwhy.api.ranks"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `gpuwhy --help` does not wait for NumPy and Polars.
    if name in __all__:
        return getattr(importlib.import_module(_HOMES.get(name, "gpuwhy.api")), name)
    raise AttributeError(f"module 'gpuwhy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
