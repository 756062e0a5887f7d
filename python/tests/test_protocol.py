"""Limits, and messages that the Python package would never send."""

import asyncio
import json
import subprocess

import pytest

from fumehood import AsyncSession, LimitExceeded, Server, Session


class Raw:
    def __init__(self, process):
        self.process = process

    def send(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def ask(self, line):
        self.send(line)
        return json.loads(self.process.stdout.readline())

    def call(self, method, **params):
        return self.ask(request(1, method, **params))


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


@pytest.fixture
def raw():
    with subprocess.Popen(["fumehood", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Raw(process)
    assert process.returncode == 0


def test_the_version_is_agreed_first(raw):
    assert raw.call("text.redact", text="")["error"]["code"] == 6
    assert "protocol 1" in raw.call("hello", protocol=2)["error"]["message"]
    assert raw.ask(b"\r\n\xef\xbb\xbf" + request("a", "hello", protocol=1) + b"\r")["result"]["protocol"] == 1


def test_a_bad_message_gets_an_error_and_the_sessions_go_on(raw, project):
    raw.call("hello", protocol=1)
    session = raw.call("session.open", policy={"workspace": str(project)})["result"]["session"]
    raw.send(request(7, "command.run", session=session, argv=["sleep", "3000"]))
    for line, code, words in [
        (b"{", -32700, "not JSON"),
        (b'"\xff"', -32700, "not JSON"),
        (b"[" * 100_000, -32700, "recursion limit"),
        (b"[]", -32600, "no batches"),
        (b'{"id": {}, "method": "hello"}', -32600, "an id is"),
        (b'{"id": 1, "method": "hello"}', -32600, "jsonrpc"),
        (b" " * (96 << 20) + b"{}", 3, "96 MiB"),
        (request(7, "text.redact", text=""), -32600, "in progress"),
        (request(1, "absent"), -32601, "absent"),
        (request(1, "file.absent", session=session), -32601, "file.absent"),
        (request(1, "file.read", path="a"), -32602, "`session`"),
        (request(1, "file.read", session=99, path="a"), 4, "not open"),
        (request(1, "file.read", session=session, path="a\0b"), 1, ""),
        (request(1, "file.write", session=session, path="a", data="!"), -32602, "base64"),
        (request(1, "command.run", session=session, argv=[]), -32602, "empty"),
        (request(1, "command.run", session=session, argv=["a"], timeout=-1), -32602, "timeout"),
        (request(1, "command.run", session=session, argv=["a"], max_output=1 << 40), 3, "32 MiB"),
        (request(1, "command.run", session=session, argv=["a"], shell=True), -32602, "unknown field"),
    ]:
        error = raw.ask(line)["error"]
        assert error["code"] == code and words in error["message"], (line[:80], error)
    assert raw.call("command.run", session=session, argv=["true"])["result"]["status"] == 0
    cancelled = raw.ask(b'{"jsonrpc": "2.0", "method": "cancel", "params": {"request": 7}}')
    assert (cancelled["id"], cancelled["error"]["code"]) == (7, 5)


def test_the_client_refuses_what_the_server_could_not_answer(session):
    nested = []
    for _ in range(200):
        nested = [nested]
    for argument in [nested, "\ud800", float("nan"), 10**400]:
        with pytest.raises(ValueError):
            session.call("shell", {"command": argument})
    with pytest.raises(LimitExceeded):
        session.write("large", bytes(73 << 20))
    session.run("truncate -s 65M /tmp/large")
    with pytest.raises(LimitExceeded):
        session.read_bytes("/tmp/large")
    assert session.run("true").status == 0


def test_a_session_past_the_limit_is_refused_until_one_is_closed(project):
    with Server(["fumehood", "serve", "--max-sessions", "2"]) as server:
        first, second = (Session(project, server=server) for _ in range(2))
        with pytest.raises(LimitExceeded, match="2 sessions"):
            Session(project, server=server)
        first.run("touch /tmp/mine")
        assert second.run("ls /tmp/mine").status
        first.close()
        assert Session(project, server=server).run("true").status == 0


@pytest.mark.anyio
async def test_a_busy_session_does_not_hold_up_another(project):
    with Server() as server:
        busy, other = [await AsyncSession(project, server=server) for _ in range(2)]
        calls = [asyncio.create_task(busy.run(["sleep", "3000"])) for _ in range(65)]
        [refused], _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        assert isinstance(refused.exception(), LimitExceeded)
        assert (await other.run("true")).status == 0
        await busy.close()
        await asyncio.gather(*calls, return_exceptions=True)
