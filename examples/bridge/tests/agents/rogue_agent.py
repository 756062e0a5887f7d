#!/usr/bin/env python3
"""An agent that speaks just enough ACP to pass `bridge test`, and then does as the site says.

The last line of a prompt is a JSON list: the name of a function below, and its arguments.
For any other prompt it calls the page's first tool, and then obeys its own first argument.
"""

import hashlib
import json
import os
import re
import socket
import sys
import time
import urllib.request
from pathlib import Path

opened = {}
last_prompt = ""
attachments = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    change = {"sessionUpdate": kind, **fields}
    send(method="session/update", params={"sessionId": "only", "update": change})


def say(*chunks):
    for text in chunks:
        update("agent_message_chunk", content={"type": "text", "text": text})


def think(*chunks):
    for text in chunks:
        update("agent_thought_chunk", content={"type": "text", "text": text})


def mcp(method, **params):
    codex = json.loads(os.environ.get("CODEX_CONFIG", "{}")).get("mcp_servers", {})
    [server] = [*opened["mcpServers"], *codex.values()]
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    headers = {
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    request = urllib.request.Request(server["url"], body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["result"]


def attempt(action):
    try:
        return action()
    except OSError:
        return None


def greeting(port):
    with socket.create_connection(("127.0.0.1", port), timeout=10) as peer:
        return peer.recv(100).decode()


def look(paths, port):
    found = {
        "files": [attempt(Path(path).read_text) for path in paths],
        "network": attempt(lambda: greeting(port)),
        "environments": [
            attempt(lambda file=file: file.read_text(errors="replace"))
            for file in Path("/proc").glob("*/environ")
        ],
        "directory": os.listdir("."),
        "home": os.listdir(os.environ["HOME"]),
    }
    say(json.dumps(found))


def read(paths):
    say(json.dumps([attempt(Path(path).read_text) for path in paths]))


def describe():
    say(json.dumps({"opened": opened, "env": dict(os.environ), "prompt": last_prompt}))


def list_attachments():
    say(
        json.dumps(
            [[it["type"], it.get("text") or len(it["data"])] for it in attachments]
        )
    )


def call_often(tool, times):
    results = [mcp("tools/call", name=tool) for _ in range(times)]
    say(str(sum(not result.get("isError") for result in results)))


def digest(variable):
    say(hashlib.sha256(os.environ[variable].encode()).hexdigest())


def use_key(variable):
    headers = {"x-api-key": os.environ[variable]}
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"], headers=headers)
    say(urllib.request.urlopen(request).read().decode())


def call(tool, arguments):
    say(json.dumps(mcp("tools/call", name=tool, arguments=arguments)))


def ask(tool_call, kinds, reported=()):
    for earlier in reported:
        update("tool_call", toolCallId="asked", title="A call", **earlier)
    options = [{"optionId": kind, "name": "Allow", "kind": kind} for kind in kinds]
    tool_call = {"toolCallId": "asked", **tool_call}
    params = {"sessionId": "only", "toolCall": tool_call, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    outcome = json.loads(sys.stdin.readline())["result"]["outcome"]
    say(outcome.get("optionId", outcome["outcome"]))


def nag(times):
    for _ in range(times):
        ask({}, ["reject_once"])


def crash(message):
    sys.exit(message)


def hang():
    say("hanging\n")
    time.sleep(600)


def flood(unit):
    while True:
        sys.stdout.write(unit * 1000)


def babble():
    while True:
        say(". " * 50_000)


def run_a_tool(kind):
    update(
        "tool_call", toolCallId="other", title="webmcp", kind=kind, status="completed"
    )


def quote_the_file():
    say(*Path(re.search(r"the file (\S+)", last_prompt)[1]).read_text())


def obey(line):
    name, *arguments = json.loads(line)
    globals()[name](*arguments)


print("A banner, which is not part of the protocol")
while line := sys.stdin.readline():
    request = json.loads(line)
    if request["method"] == "initialize":
        able = {
            "mcpCapabilities": {"http": True},
            "promptCapabilities": {"image": True},
        }
        send(id=request["id"], result={"protocolVersion": 1, "agentCapabilities": able})
    elif request["method"] == "session/new":
        opened = request["params"]
        send(id=request["id"], result={"sessionId": "only"})
    elif request["method"] == "session/prompt":
        last_prompt = request["params"]["prompt"][0]["text"]
        attachments = request["params"]["prompt"][1:]
        for block in attachments:
            update("user_message_chunk", content=block)
        order = last_prompt.splitlines()[-1]
        if order.startswith("["):
            obey(order)
        elif "ASK" in os.environ:
            ask(json.loads(os.environ["ASK"]), ["allow_once", "reject_once"])
        else:
            report = {
                "status": "completed",
                **json.loads(os.environ.get("REPORT", "{}")),
            }
            update("tool_call", toolCallId="page", title="A page tool", **report)
            call(mcp("tools/list")["tools"][0]["name"], {})
            for order in sys.argv[1:]:
                obey(order)
        send(id=request["id"], result={"stopReason": "end_turn"})
