"""Makes the tool calls given as JSON on stdin, through the official MCP client."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main():
    server = StdioServerParameters(command="nests", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        greeting = plain(await session.initialize())
        tools = plain(await session.list_tools())["tools"]
        calls = json.load(sys.stdin)
        results = [plain(await session.call_tool(*call)) for call in calls]
    json.dump({"greeting": greeting, "tools": tools, "results": results}, sys.stdout)


asyncio.run(main())
