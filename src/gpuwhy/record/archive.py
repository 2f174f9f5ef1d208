"""The agent as one zip, which Python imports from."""

import io
import zipfile
from importlib.resources import files

_STAND_IN = '''\
"""gpuwhy's recording functions, for a Python without the rest of it."""
from gpuwhy_agent import AgentError as GpuwhyError
from gpuwhy_agent.api import *
'''


def agent_archive() -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gpuwhy.py", _STAND_IN)
        for module in sorted(files("gpuwhy_agent").iterdir(), key=lambda each: each.name):
            if module.name.endswith(".py"):
                archive.writestr(f"gpuwhy_agent/{module.name}", module.read_bytes())
    return buffer.getvalue()
