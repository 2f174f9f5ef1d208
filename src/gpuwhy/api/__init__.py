"""The public surface."""

from gpuwhy.api.capture import Capture
from gpuwhy.api.opening import compare, explain, open
from gpuwhy.api.results import Comparison, Report, WhatIf

__all__ = ["Capture", "Comparison", "Report", "WhatIf", "compare", "explain", "open"]
