"""The lab's programs for a GPU. `record` needs only the standard library, and `score` needs no GPU."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "src"))  # nothing needs to be installed
