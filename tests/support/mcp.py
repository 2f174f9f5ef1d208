"""Ask the MCP server, with the SDK's own client, over a real process's standard input and output."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client


def ask(calls, started_in, folders=()):
    async def talk():
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "gpuwhy", "mcp", *map(str, folders)],
            cwd=started_in,
            env=dict(os.environ),
        )
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return (await session.list_tools()).tools, [await session.call_tool(*each) for each in calls]

    return asyncio.run(talk())
