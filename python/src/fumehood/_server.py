"""A `fumehood serve` process."""

import importlib.metadata
import os
import subprocess
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _calls
from ._calls import Call
from ._connection import Connection, Message
from ._errors import Error, exception_for
from ._options import Path, strings
from ._results import Tool

P = ParamSpec("P")
T = TypeVar("T")

PROTOCOL = 1
EXIT_SECONDS = 30


def _method(make: Callable[P, Call[T]]) -> Callable[Concatenate["Server", P], T]:
    @wraps(make)
    def method(self: "Server", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = make(*args, **kwargs)
        self._hello.result()
        return self._connection.call(call)

    return method


class Server:
    """One process that holds many sessions, and the text guards. Threads and event loops may share it.

    `command` starts `fumehood serve` with its standard input and output joined to this process, as
    `["ssh", "build-host", "fumehood", "serve"]` does. By default it is the binary in this package.

    >>> with Server() as server:
    ...     sessions = [Session(".", server=server) for _ in range(3)]
    ...     server.sanitize("Thanks, @ada!")
    'Thanks, `@ada`!'
    """

    def __init__(self, command: Sequence[Path] | None = None) -> None:
        self._is_local = command is None
        words = [_binary(), "serve"] if command is None else strings("command", command)
        # Ctrl-C must reach only this process. Another command, such as ssh, may need the terminal.
        self._connection = Connection(words, own_session=self._is_local)
        weakref.finalize(self, self._connection.end)
        hello: Future[dict[str, Any]] = Future()
        hello.set_running_or_notify_cancel()
        self._hello = hello

        def greeted(response: Message) -> None:
            if "error" in response:
                hello.set_exception(exception_for(response["error"]))
            else:
                hello.set_result(response["result"])

        self._connection.send(Call("hello", {"protocol": PROTOCOL}, dict), greeted)

    @property
    def pid(self) -> int:
        """The id of the process that `command` started."""
        return self._connection.process.pid

    @property
    def preamble(self) -> str:
        """What the system prompt should say about frames."""
        return str(self._hello.result()["preamble"])

    @property
    def tools(self) -> list[Tool]:
        """What to offer the model."""
        tools = self._hello.result()["tools"]
        return [Tool(it["name"], it["description"], it["input_schema"], it["read_only"]) for it in tools]

    redact = _method(_calls.redact)
    frame = _method(_calls.frame)
    sanitize = _method(_calls.sanitize)

    def close(self) -> None:
        """Ends every session, and waits for the process to exit."""
        self._connection.end()
        try:
            self._connection.process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._connection.process.kill()
            self._connection.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _binary() -> str:
    """Never one from PATH, where a workspace's directory may come first."""
    for file in importlib.metadata.files("fumehood") or []:
        if file.name == "fumehood":
            return os.path.normpath(file.locate())
    raise Error(
        "the sandbox needs Linux; pass a server that runs there, as in "
        "Server(['docker', 'run', '-i', '--rm', IMAGE, 'fumehood', 'serve'])"
    )
