#!/usr/bin/env python3
"""An agent built on the Python ACP and MCP packages, which share no code with the bridge.

It does not declare HTTP, so it reaches the page's tools over standard input and output.
"""

import asyncio

import acp
from acp import schema
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


class Agent:
    def on_connect(self, conn):
        self.client = conn

    async def initialize(self, protocol_version, client_capabilities=None, **_):
        self.capabilities = client_capabilities
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, mcp_servers=None, **_):
        [self.server] = mcp_servers
        return acp.NewSessionResponse(session_id="only")

    async def prompt(self, session_id, prompt, **_):
        async def say(text):
            content = schema.TextContentBlock(type="text", text=text)
            update = schema.AgentMessageChunk(
                session_update="agent_message_chunk", content=content
            )
            await self.client.session_update(session_id=session_id, update=update)

        files = self.capabilities.fs
        able = (
            files.read_text_file or files.write_text_file or self.capabilities.terminal
        )
        await say(f"server={self.server.name} capabilities={bool(able)}\n")
        for request in (
            self.client.read_text_file(session_id=session_id, path="/tmp/any"),
            self.client.create_terminal(session_id=session_id, command="true"),
        ):
            try:
                await request
            except acp.RequestError as error:
                await say(f"refused={error.code}\n")

        relay = StdioServerParameters(
            command=self.server.command, args=self.server.args
        )
        async with stdio_client(relay) as streams, ClientSession(*streams) as page:
            await page.initialize()
            for tool in (await page.list_tools()).tools:
                result = await page.call_tool(tool.name, {"city": "Oslo"})
                await say(result.content[0].text)
        return schema.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Agent()))
