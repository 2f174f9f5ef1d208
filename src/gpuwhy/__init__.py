"""gpuwhy says why a CUDA program is slow, and what a fix would save.

The names in __all__ are the public interface; docs/python.md describes them. Every submodule is private.
"""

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
    "start",
    "stop",
    "view",
]

if TYPE_CHECKING:
    from gpuwhy.api import Capture, Comparison, Report, WhatIf, compare, explain, open
    from gpuwhy_agent.api import Recording, profile, range, recording, start, stop, view


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `gpuwhy --help` does not wait for NumPy and Polars.
    if name in __all__:
        from gpuwhy_agent import api as recorder

        if name in recorder.__all__:
            return getattr(recorder, name)
        from gpuwhy import api

        return getattr(api, name)
    raise AttributeError(f"module 'gpuwhy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
