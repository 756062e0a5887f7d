"""Two agents talk through `coordinator mcp`, using the reference Python client."""

import asyncio
import sys

from mcp import Client, StdioServerParameters

used = set()


def connect(name):
    server = StdioServerParameters(
        command=sys.argv[1], args=["mcp", "--participant", name]
    )
    return Client(server)


async def call(client, tool, fails=False, **arguments):
    used.add(tool)
    result = await client.call_tool(tool, arguments)
    assert bool(result.is_error) == fails, result
    return result.structured_content or result.content[0].text


async def main():
    async with connect("alice") as alice, connect("bob") as bob:
        sent = await call(
            alice, "message", to=["bob"], kind="question", subject="s", body="Ready?"
        )
        inbox = await call(bob, "inbox")
        assert "[BEGIN UNTRUSTED " in inbox and "\nReady?\n" in inbox, inbox
        answer = await call(bob, "reply", message=sent["id"], body="Yes.")
        assert "\nYes.\n" in await call(alice, "inbox", message=answer["id"])
        await call(alice, "ack", message=answer["id"])
        assert "acknowledged" in await call(bob, "status", message=answer["id"])

        claim = await call(alice, "claim", resource="file:src/**")
        await call(bob, "claim", fails=True, resource="file:src/a.rs")
        work = await call(bob, "work", summary="Tidying", resources=["file:src/a.rs"])
        assert work["conflicts"] == [claim["id"]]
        await call(bob, "release", fails=True, claim=claim["id"])
        await call(bob, "inbox", fails=True, participant="alice")
        assert (await call(alice, "finish"))["released"] == 1

        assert used == {tool.name for tool in (await alice.list_tools()).tools}
    print(len(used), "tools driven")


asyncio.run(main())
