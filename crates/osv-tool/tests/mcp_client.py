"""Lists and calls both tools with the official client, and prints each protocol revision that it used.

The arguments are a URL, or a command that serves on standard input and output.
The server must know an advisory A-1 for version 1.0.0 of the npm package `demo`.
"""

import asyncio
import sys

from mcp import Client, StdioServerParameters


async def check(server, mode):
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["query", "get_vulnerability"]
        assert all(tool.annotations.read_only_hint for tool in tools)

        question = {"ecosystem": "npm", "name": "demo", "version": "1.0.0"}
        report = await client.call_tool("query", question)
        assert report.content[0].text.startswith("affected: npm demo 1.0.0"), report
        advisory = await client.call_tool("get_vulnerability", {"id": "A-1"})
        assert "[BEGIN UNTRUSTED" in advisory.content[0].text, advisory
        assert not report.is_error and not advisory.is_error
        assert (await client.call_tool("query", {**question, "url": "x"})).is_error
        print(client.protocol_version)


first, *rest = sys.argv[1:]
target = StdioServerParameters(command=first, args=rest) if rest else first
for mode in ["legacy", "auto"]:
    asyncio.run(check(target, mode))
