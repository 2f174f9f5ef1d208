"""gpuwhy mcp"""

import importlib.util
from argparse import Namespace

from gpuwhy.model.errors import GpuwhyError


def run(options: Namespace) -> int:
    if not importlib.util.find_spec("mcp"):
        raise GpuwhyError("This needs the MCP SDK. Install gpuwhy with its `mcp` extra.")
    from gpuwhy.api import tools

    tools.server(options.folders).run("stdio")
    return 0
