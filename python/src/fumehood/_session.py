"""A sandbox and its tools, for blocking code and for asyncio."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from . import _calls
from ._calls import Call
from ._connection import Connection
from ._errors import Closed
from ._options import Answer, Options, Path, open_params
from ._results import Event, Tool
from ._server import Server

P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger("fumehood")


class _Base:
    id: int
    """Its number in its server."""
    name: str
    """Its run's id, which no other session has. Each line of the audit log holds it."""
    directory: str
    """Where commands start, on the server's machine."""
    enforcement: dict[str, Any]
    """What is in force: the `backend`, its `mechanisms`, and every one of its `gaps`."""
    server: Server

    def __init__(self, workspace: Path | None, server: Server | None, options: Options, *, asks: bool) -> None:
        if workspace is not None and (server is None or server._is_local):
            # The server keeps the working directory that this process had when it started.
            workspace = os.path.abspath(os.path.expanduser(workspace))
        self._opening = Call("session.open", {**open_params(workspace, options), "ask": asks}, dict[str, Any])
        self._shared_server = server
        self._closer: weakref.finalize[Any, Any] | None = None

    @property
    def is_open(self) -> bool:
        """Whether it has been opened, and not closed since."""
        return self._closer is not None and self._closer.alive

    @property
    def tools(self) -> list[Tool]:
        """What to offer the model. `call` makes the calls."""
        return self.server.tools

    @property
    def preamble(self) -> str:
        """What the system prompt should say about frames."""
        return self.server.preamble

    def _opened(self, result: dict[str, Any]) -> None:
        self.id, self.directory, self.enforcement = result["session"], result["directory"], result["enforcement"]
        self.name = result["run"]
        self._closer = weakref.finalize(self, _forget, self.server._connection, self._own(_calls.close()))
        for gap in self.enforcement["gaps"]:
            if not gap["routine"]:
                logger.warning("%s", gap["detail"])

    def _own(self, call: Call[T]) -> Call[T]:
        if not hasattr(self, "id"):
            raise Closed("the session has not been opened; use `async with`, or await it")
        return dataclasses.replace(call, params={**call.params, "session": self.id})

    def _begin_closing(self) -> bool:
        if self._closer is None or not self._closer.detach():
            return False
        self.server._connection.askers.pop(self.id, None)
        return True


def _forget(connection: Connection, closing: Call[Any]) -> None:
    connection.askers.pop(closing.params["session"], None)
    with contextlib.suppress(Closed):
        connection.send(closing, lambda _: None)


def _report(events: list[Event]) -> None:
    """Denials are routine, but no one would otherwise hear what the end of the session did to the workspace."""
    for event in events:
        logger.log(logging.INFO if event.kind == "denied" else logging.WARNING, "%s", event.message)


@contextlib.contextmanager
def _answering(send: Callable[[str], None]) -> Generator[Callable[[Answer], None]]:
    """Sends exactly one answer. A callback that fails has refused."""
    answers: list[Answer] = ["deny_once"]
    try:
        yield answers.append
    except Exception:
        logger.exception("`ask` failed, so the host is refused")
    finally:
        last = answers[-1]
        send(last if isinstance(last, str) else "allow" if last is True else "deny")


def _blocking(make: Callable[P, Call[T]]) -> Callable[Concatenate["Session", P], T]:
    @wraps(make)
    def method(self: "Session", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = self._own(make(*args, **kwargs))
        return self.server._connection.call(call)

    return method


def _awaited(make: Callable[P, Call[T]]) -> Callable[Concatenate["AsyncSession", P], Coroutine[Any, Any, T]]:
    @wraps(make)
    async def method(self: "AsyncSession", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = self._own(make(*args, **kwargs))
        return await self.server._connection.call_async(call)

    return method


class Session(_Base):
    """A sandbox in which `workspace` is writable, its key files are hidden, and there is no network but what is allowed.

    With no `workspace` it is the server's own. With no `server`, the session starts one for itself.
    `ask` is called, on a thread of its own, with each `HOST:PORT` that no rule lists. Threads may share a session.

    >>> with Session(".") as session:
    ...     session.write("/tmp/note", "hello")
    ...     session.run(["cat", "/tmp/note"]).stdout
    'hello'
    """

    def __init__(
        self,
        workspace: Path | None = None,
        *,
        server: Server | None = None,
        ask: Callable[[str], Answer] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(workspace, server, options, asks=ask is not None)
        self.server = server or Server()
        self.server._hello.result()
        self._opened(self.server._connection.call(self._opening))
        if ask is not None:

            def answer(host: str, send: Callable[[str], None]) -> None:
                with _answering(send) as give:
                    give(ask(host))

            def asker(host: str, send: Callable[[str], None]) -> None:
                threading.Thread(target=answer, args=(host, send), daemon=True).start()

            self.server._connection.askers[self.id] = asker

    def close(self) -> None:
        """Ends every process of the sandbox."""
        if self._begin_closing():
            with contextlib.suppress(Closed):
                _report(self.server._connection.call(self._own(_calls.close())))
            if self._shared_server is None:
                self.server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    run = _blocking(_calls.run)
    call = _blocking(_calls.call)
    read_bytes = _blocking(_calls.read_bytes)
    read_text = _blocking(_calls.read_text)
    danger_read_unredacted = _blocking(_calls.danger_read_unredacted)
    edit = _blocking(_calls.edit)
    write = _blocking(_calls.write)
    list_directory = _blocking(_calls.list_directory)
    make_directory = _blocking(_calls.make_directory)
    rename = _blocking(_calls.rename)
    remove = _blocking(_calls.remove)
    allow = _blocking(_calls.allow)
    allow_private = _blocking(_calls.allow_private)
    revoke = _blocking(_calls.revoke)
    allow_read = _blocking(_calls.allow_read)
    add_secret = _blocking(_calls.add_secret)
    rotate_secret = _blocking(_calls.rotate_secret)
    checkpoint = _blocking(_calls.checkpoint)
    changes = _blocking(_calls.changes)
    diff = _blocking(_calls.diff)
    roll_back = _blocking(_calls.roll_back)
    events = _blocking(_calls.events)
    redact = _blocking(_calls.redact)
    frame = _blocking(_calls.frame)
    sanitize = _blocking(_calls.sanitize)


class AsyncSession(_Base):
    """`Session` for asyncio. It opens when it is entered or awaited, and `ask` is a coroutine function.

    >>> async def main() -> str:
    ...     async with AsyncSession(".") as session:
    ...         return (await session.run("echo hello")).stdout
    >>> asyncio.run(main())
    'hello\\n'
    """

    def __init__(
        self,
        workspace: Path | None = None,
        *,
        server: Server | None = None,
        ask: Callable[[str], Awaitable[Answer]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(workspace, server, options, asks=ask is not None)
        self._ask = ask
        self._starting: asyncio.Task[None] | None = None

    async def close(self) -> None:
        """Ends every process of the sandbox."""
        if self._begin_closing():
            with contextlib.suppress(Closed):
                _report(await self.server._connection.call_async(self._own(_calls.close())))
            if self._shared_server is None:
                await asyncio.to_thread(self.server.close)

    async def __aenter__(self) -> Self:
        if self._closer is None:
            # A caller that is cancelled must not leave a sandbox open that nothing refers to.
            self._starting = self._starting or asyncio.create_task(self._start())
            await asyncio.shield(self._starting)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def _start(self) -> None:
        self.server = self._shared_server or Server()
        await asyncio.wrap_future(self.server._hello)
        self._opened(await self.server._connection.call_async(self._opening))
        if ask := self._ask:
            loop = asyncio.get_running_loop()

            async def answer(host: str, send: Callable[[str], None]) -> None:
                with _answering(send) as give:
                    give(await ask(host))

            def asker(host: str, send: Callable[[str], None]) -> None:
                try:
                    asyncio.run_coroutine_threadsafe(answer(host, send), loop)
                except RuntimeError:
                    send("deny_once")

            self.server._connection.askers[self.id] = asker

    run = _awaited(_calls.run)
    call = _awaited(_calls.call)
    read_bytes = _awaited(_calls.read_bytes)
    read_text = _awaited(_calls.read_text)
    danger_read_unredacted = _awaited(_calls.danger_read_unredacted)
    edit = _awaited(_calls.edit)
    write = _awaited(_calls.write)
    list_directory = _awaited(_calls.list_directory)
    make_directory = _awaited(_calls.make_directory)
    rename = _awaited(_calls.rename)
    remove = _awaited(_calls.remove)
    allow = _awaited(_calls.allow)
    allow_private = _awaited(_calls.allow_private)
    revoke = _awaited(_calls.revoke)
    allow_read = _awaited(_calls.allow_read)
    add_secret = _awaited(_calls.add_secret)
    rotate_secret = _awaited(_calls.rotate_secret)
    checkpoint = _awaited(_calls.checkpoint)
    changes = _awaited(_calls.changes)
    diff = _awaited(_calls.diff)
    roll_back = _awaited(_calls.roll_back)
    events = _awaited(_calls.events)
    redact = _awaited(_calls.redact)
    frame = _awaited(_calls.frame)
    sanitize = _awaited(_calls.sanitize)
