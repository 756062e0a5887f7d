"""Each method as a request and a reading of its result. `Session` and `AsyncSession` both come from these."""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from ._options import Path, strings
from ._results import Change, Entry, Event, Output, Reply, Result, Rollback

T = TypeVar("T")


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    params: dict[str, Any]
    read: Callable[[Any], T]
    on_output: Callable[[Output], object] | None = None


def run(
    command: str | Sequence[Path],
    *,
    directory: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: str | bytes | None = None,
    timeout: float | None = None,
    max_output: int | None = None,
    merge_output: bool = False,
    on_output: Callable[[Output], object] | None = None,
) -> Call[Result]:
    """Runs a string with `/bin/sh`, or a list as it is. Nothing persists but files and background processes.

    Each stream keeps `max_output` bytes, half from each end: 1 MiB by default, and 32 MiB at most.
    Cancelling the call, or Ctrl-C, kills the command and all that it started.
    """
    params = {
        "argv": ["/bin/sh", "-c", command] if isinstance(command, str) else [os.fspath(word) for word in command],
        "directory": None if directory is None else os.fspath(directory),
        "env": dict(env or {}),
        "input": None if input is None else _encode(input),
        "timeout": timeout,
        "max_output": max_output,
        "merge_output": merge_output,
        "stream": on_output is not None,
    }
    return Call("command.run", params, _result, on_output)


def call(
    name: str, arguments: Mapping[str, Any], *, on_output: Callable[[Output], object] | None = None
) -> Call[Reply]:
    """Makes a tool call as the model wrote it. A failure is a reply too, so that the model can correct itself."""
    arguments = dict(arguments) if isinstance(arguments, Mapping) else arguments
    params = {"name": name, "arguments": arguments, "stream": on_output is not None}
    return Call("tool.call", params, lambda it: Reply(it["text"], it["is_error"]), on_output)


def read_bytes(path: Path) -> Call[bytes]:
    """A file of up to 64 MiB, redacted."""
    return Call("file.read", _at(path), lambda it: b64decode(it["data"]))


def read_text(path: Path) -> Call[str]:
    """A UTF-8 file, redacted, with its line ends as they are."""
    return Call("file.read", _at(path), lambda it: b64decode(it["data"]).decode())


def danger_read_unredacted(path: Path) -> Call[bytes]:
    """A file's exact bytes, such as an archive's. They may hold secrets, so keep them from a model."""
    return Call("file.danger_read_unredacted", _at(path), lambda it: b64decode(it["data"]))


def edit(path: Path, old: str, new: str) -> Call[None]:
    """Replaces the one match of `old` in what `read_text` gives. The file's secrets keep their real values."""
    return Call("file.edit", _at(path, old=old, new=new), _nothing)


def write(path: Path, data: str | bytes) -> Call[None]:
    """Creates or replaces a file, and creates the directories above it. It never saves a marker over its value."""
    return Call("file.write", _at(path, data=_encode(data)), _nothing)


def list_directory(path: Path = ".") -> Call[list[Entry]]:
    """A directory's names, sorted."""
    return Call("file.list", _at(path), lambda it: [Entry(e["name"], e["is_directory"]) for e in it["entries"]])


def make_directory(path: Path) -> Call[None]:
    """Makes a directory and those above it."""
    return Call("file.make_directory", _at(path), _nothing)


def rename(path: Path, to: Path) -> Call[None]:
    """Renames, replacing what is at `to`."""
    return Call("file.rename", _at(path, to=os.fspath(to)), _nothing)


def remove(path: Path) -> Call[None]:
    """Removes a file, a symlink or an empty directory."""
    return Call("file.remove", _at(path), _nothing)


def allow(hosts: str) -> Call[None]:
    """Allows `HOST`, `HOST:PORT` or `*.DOMAIN` from now on, for running commands too."""
    return Call("session.allow", {"hosts": hosts}, _nothing)


def allow_private(hosts: str) -> Call[None]:
    """Like `allow`, for a host whose address is not public."""
    return Call("session.allow_private", {"hosts": hosts}, _nothing)


def revoke(hosts: str) -> Call[None]:
    """Stops allowing these hosts, and resets the connections to them."""
    return Call("session.revoke", {"hosts": hosts}, _nothing)


def allow_read(path: Path) -> Call[None]:
    """Lets commands read one more file or directory, running ones too."""
    return Call("session.allow_read", _at(path), _nothing)


def add_secret(name: str, value: str, hosts: Sequence[str]) -> Call[None]:
    """Adds a key for `hosts`, which must be allowed. Later commands have its placeholder in the variable `name`."""
    return Call("session.add_secret", {"name": name, "value": value, "hosts": strings("hosts", hosts)}, _nothing)


def rotate_secret(name: str, value: str) -> Call[None]:
    """Gives a key a new value, for running commands too. Its old values stay masked."""
    return Call("session.rotate_secret", {"name": name, "value": value}, _nothing)


def checkpoint(name: str) -> Call[None]:
    """Names the files as they are now. This, `changes`, `diff` and `roll_back` need `undo=True`."""
    return Call("undo.checkpoint", {"checkpoint": name}, _nothing)


def changes(since: str = "start") -> Call[list[Change]]:
    """What commands and file calls have changed since a checkpoint."""
    return Call("undo.changes", {"checkpoint": since}, lambda it: _changes(it["changes"]))


def diff(since: str = "start") -> Call[str]:
    """The same as a unified diff, redacted."""
    return Call("undo.diff", {"checkpoint": since}, _text)


def roll_back(to: str = "start") -> Call[Rollback]:
    """Kills every command, and puts back what has changed since a checkpoint. What the user changed is left."""
    return Call(
        "undo.roll_back",
        {"checkpoint": to},
        lambda it: Rollback(_changes(it["undone"]), _changes(it["left"]), it["saved_as"]),
    )


def events() -> Call[list[Event]]:
    """Takes the denials, limits and quarantined names since the last call."""
    return Call("session.events", {}, _events)


def close() -> Call[list[Event]]:
    return Call("session.close", {}, _events)


def redact(text: str) -> Call[str]:
    """Replaces recognisable tokens, and a session's secrets, with markers."""
    return Call("text.redact", {"text": text}, _text)


def frame(text: str, source: str) -> Call[str]:
    """Redacts untrusted text and frames it for a prompt. The system prompt must hold `preamble`."""
    return Call("text.frame", {"text": text, "source": source}, _text)


def sanitize(text: str, mode: Literal["markdown", "plain", "terminal", "title"] = "markdown") -> Call[str]:
    """Redacts what a model wrote, and makes it safe to post or to show."""
    return Call("text.sanitize", {"text": text, "mode": mode}, _text)


def _at(path: Path, **more: object) -> dict[str, Any]:
    return {"path": os.fspath(path), **more}


def _encode(data: str | bytes) -> str:
    return b64encode(data.encode() if isinstance(data, str) else data).decode()


def _nothing(_: object) -> None:
    return None


def _text(result: dict[str, str]) -> str:
    return result["text"]


def _result(it: dict[str, Any]) -> Result:
    timed_out = it["outcome"] == "timed_out"
    return Result(it["status"], timed_out, b64decode(it["stdout"]), b64decode(it["stderr"]), it["omitted"])


def _changes(records: list[dict[str, Any]]) -> list[Change]:
    return [Change(it["path"], it["action"], it["is_directory"], it["obstacle"]) for it in records]


def _events(result: dict[str, Any]) -> list[Event]:
    found = [Event(record["event"], record["message"], record) for record in result["events"]]
    if dropped := result["dropped"]:
        found.append(Event("dropped", f"{dropped} more events were not kept", {"count": dropped}))
    return found
