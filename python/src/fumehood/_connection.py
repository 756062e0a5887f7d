"""JSON-RPC with a `fumehood serve` process, from any thread or event loop."""

import asyncio
import codecs
import contextlib
import itertools
import json
import os
import subprocess
import threading
from base64 import b64decode
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import IO, Any, Generic, Literal, TypeAlias, TypeVar

from ._calls import Call
from ._errors import Closed, LimitExceeded, exception_for
from ._results import Output

T = TypeVar("T")
Message: TypeAlias = dict[str, Any]

MAX_MESSAGE_BYTES = 96 << 20
# The server's parser stops at 128, and cannot then tell which request it refuses.
MAX_DEPTH = 100
CLOSED = 4


class Connection:
    """One thread writes and one reads, so a caller never blocks on the pipe and no callback holds up another call."""

    def __init__(self, command: list[str], *, own_session: bool) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=own_session
        )
        self.askers: dict[int, Callable[[str, Callable[[str], None]], None]] = {}
        self._pid = os.getpid()
        self._ids = itertools.count(1)
        # A session's finalizer can run, and send, while its thread holds this.
        self._lock = threading.RLock()
        self._waiting: dict[int, Callable[[Message], object]] = {}
        self._ended: str | None = None
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._write, args=[self.process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self.process.stdout], daemon=True).start()

    def call(self, call: Call[T]) -> T:
        inbox: SimpleQueue[Message] = SimpleQueue()
        with self._request(call, inbox.put) as streams:
            while "id" not in (message := inbox.get()):
                streams.add(message["params"])
        return streams.finish(message)

    async def call_async(self, call: Call[T]) -> T:
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        with self._request(call, lambda message: loop.call_soon_threadsafe(inbox.put_nowait, message)) as streams:
            while "id" not in (message := await inbox.get()):
                streams.add(message["params"])
        return streams.finish(message)

    def send(self, call: Call[Any], deliver: Callable[[Message], object]) -> int:
        """Calls `deliver`, on the reader's thread, with each piece of output and then the response."""
        if os.getpid() != self._pid:
            raise Closed("a session cannot be used after a fork; open one in this process")
        number = next(self._ids)
        _check(call.params, MAX_DEPTH)
        line = _line({"id": number, "method": call.method, "params": call.params})
        if len(line) > MAX_MESSAGE_BYTES:
            raise LimitExceeded("a request is at most 96 MiB, which holds about 70 MiB of data")
        with self._lock:
            if self._ended:
                raise Closed(self._ended)
            self._waiting[number] = deliver
        self._unsent.put(line)
        return number

    def end(self) -> None:
        """The server ends every session, and exits, when its input ends."""
        with self._lock:
            self._ended = self._ended or "the server has been closed"
        self._unsent.put(None)

    @contextlib.contextmanager
    def _request(self, call: Call[T], deliver: Callable[[Message], object]) -> Iterator["_Streams[T]"]:
        number = self.send(call, deliver)
        try:
            yield _Streams(call)
        except BaseException:
            self._unsent.put(_line({"method": "cancel", "params": {"request": number}}))
            raise

    def _write(self, pipe: IO[bytes]) -> None:
        # The reader reports a server that has gone.
        with contextlib.suppress(OSError), pipe:
            while line := self._unsent.get():
                pipe.write(line)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        line = b""
        try:
            with pipe:
                for line in pipe:
                    self._receive(json.loads(line))
            why = f"the server exited with status {self.process.wait()}; its standard error may say why"
        except (AttributeError, KeyError, TypeError, ValueError):
            why = f"the server's command printed {line[:200]!r}, which is not its protocol; give it no terminal"
        with self._lock:
            self._ended = self._ended or why
            waiting, self._waiting = self._waiting, {}
        self._unsent.put(None)
        for number, deliver in waiting.items():
            _deliver(deliver, {"id": number, "error": {"code": CLOSED, "message": self._ended}})

    def _receive(self, message: Message) -> None:
        method = message.get("method")
        if method is None:
            _deliver(self._waiting.pop(message["id"]), message)
        elif method == "output":
            if deliver := self._waiting.get(message["params"]["request"]):
                _deliver(deliver, message)
        elif method == "approve":

            def answer(result: str) -> None:
                self._unsent.put(_line({"id": message["id"], "result": result}))

            if asker := self.askers.get(message["params"]["session"]):
                asker(message["params"]["host"], answer)
            else:
                answer("deny_once")


class _Streams(Generic[T]):
    """Turns one call's output into text, without breaking a character that two pieces share."""

    def __init__(self, call: Call[T]) -> None:
        self._call = call
        self._decoders: dict[Literal["stdout", "stderr"], codecs.IncrementalDecoder] = {}

    def add(self, params: Message) -> None:
        decoder = self._decoders.setdefault(params["stream"], codecs.getincrementaldecoder("utf-8")("replace"))
        self._emit(Output(params["stream"], decoder.decode(b64decode(params["data"]))))

    def finish(self, response: Message) -> T:
        for stream, decoder in self._decoders.items():
            self._emit(Output(stream, decoder.decode(b"", final=True)))
        if "error" in response:
            raise exception_for(response["error"])
        return self._call.read(response["result"])

    def _emit(self, output: Output) -> None:
        if output.text and self._call.on_output:
            self._call.on_output(output)


def _deliver(deliver: Callable[[Message], object], message: Message) -> None:
    # The caller's event loop may have closed.
    with contextlib.suppress(RuntimeError):
        deliver(message)


def _line(message: Message) -> bytes:
    # Encoding here refuses a lone surrogate, for which the server could not say whose request it was in.
    return json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _check(value: object, depth: int) -> None:
    """Refuses the rest of what Python can write and the server cannot read. A model may have chosen it."""
    if depth == 0:
        raise ValueError(f"a request is nested at most {MAX_DEPTH} deep")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _check(item, depth - 1)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("a number has at most 64 bits")
