"""The tool backend of a service with many tenants, each in a sandbox of its own.

The arguments are the directory that holds their projects, and the host that their keys are for. The service writes one
JSON object a line, each with a "tenant", and reads the same:

    {"key": "..."}                      sets or rotates that tenant's key, which its commands use as $API_KEY
    {"calls": [...], "check": "..."}    makes a model's tool calls, and keeps their changes only if the check passes
    {"answer": "allow", "host": "..."}  answers {"question": HOST}, which a command raised by trying that host
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from fumehood import Answer, AsyncSession, Error, Server


class Tenant:
    def __init__(self, project: Path, server: Server, api: str) -> None:
        self.name, self.api, self.has_key = project.name, api, False
        self.session = AsyncSession(project, server=server, ask=self.ask, allow=[api], timeout=600, undo=True)
        self.questions: dict[str, asyncio.Future[Answer]] = {}
        self.one_turn = asyncio.Lock()

    def say(self, **message: object) -> None:
        print(json.dumps({"tenant": self.name, **message}), flush=True)

    async def ask(self, host: str) -> Answer:
        self.questions[host] = asyncio.get_running_loop().create_future()
        self.say(question=host)
        return await self.questions[host]

    async def set_key(self, key: str) -> None:
        if self.has_key:
            await self.session.rotate_secret("API_KEY", key)
        else:
            await self.session.add_secret("API_KEY", key, [self.api])
        self.has_key = True
        self.say(key="set")

    async def turn(self, calls: list[dict[str, Any]], check: str) -> None:
        async with self.one_turn:
            await self.session.checkpoint("turn")
            replies = [(await self.session.call(call["name"], call["input"])).text for call in calls]
            diff = await self.session.diff("turn")
            kept = (await self.session.run(check)).status == 0
            if not kept:
                await self.session.roll_back("turn")
            self.say(replies=replies, diff=diff, kept=kept)

    async def handle(self, message: dict[str, Any]) -> None:
        try:
            await self.session
            if "key" in message:
                await self.set_key(message["key"])
            elif "answer" in message:
                self.questions.pop(message["host"]).set_result(message["answer"])
            else:
                await self.turn(message["calls"], message["check"])
        except (Error, KeyError, ValueError) as error:
            self.say(error=repr(error))


async def main(projects: Path, api: str) -> None:
    with Server() as server:
        tenants = {project.name: Tenant(project, server, api) for project in projects.iterdir()}
        print(json.dumps({"preamble": server.preamble, "tools": [vars(tool) for tool in server.tools]}), flush=True)
        async with asyncio.TaskGroup() as tasks:
            while line := await asyncio.to_thread(sys.stdin.readline):
                message = json.loads(line)
                if tenant := tenants.get(message["tenant"]):
                    tasks.create_task(tenant.handle(message))
                else:
                    print(json.dumps({"tenant": message["tenant"], "error": "no such tenant"}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
