"""What calls give back."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Result:
    """How a command ended, and what it printed, redacted.

    >>> with Session(".") as session:
    ...     result = session.run("echo out; exit 3")
    >>> result.status, result.stdout
    (3, 'out\\n')
    """

    status: int
    """The exit code, 128 plus a signal's number, 124 for a timeout, or 127 if there is no such program."""
    timed_out: bool
    stdout_bytes: bytes
    stderr_bytes: bytes
    omitted: int
    """How many bytes were left out of the streams' middles, to keep each within `max_output`."""

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Output:
    """A piece of a running command's output, redacted. Sanitize it before a terminal shows it.

    >>> with Session(".") as session:
    ...     _ = session.run("printf 42 >&2", on_output=print)
    Output(stream='stderr', text='42')
    """

    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class Tool:
    """A tool to offer a model.

    >>> with Session(".") as session:
    ...     session.tools[0].name, session.tools[0].input_schema["required"]
    ('shell', ['command'])
    """

    name: str
    description: str
    input_schema: dict[str, Any]
    read_only: bool


@dataclass(frozen=True)
class Reply:
    """What the model gets for a tool call: the result or the error, redacted, in one frame.

    >>> with Session(".") as session:
    ...     reply = session.call("read_file", {"path": "absent"})
    >>> reply.is_error, reply.text.startswith("[BEGIN UNTRUSTED")
    (True, True)
    """

    text: str
    is_error: bool


@dataclass(frozen=True)
class Entry:
    """A name in a directory. A symlink to a directory is not one.

    >>> with Session(".") as session:
    ...     session.make_directory("/tmp/example/inner")
    ...     session.list_directory("/tmp/example")
    [Entry(name='inner', is_directory=True)]
    """

    name: str
    is_directory: bool


@dataclass(frozen=True)
class Event:
    """Something that was denied, limited or undone. `details` is its record in the audit log.

    >>> import socket
    >>> with Session(".") as session, socket.create_server(("127.0.0.1", 0)) as unlisted:
    ...     _ = session.call("fetch", {"url": f"http://127.0.0.1:{unlisted.getsockname()[1]}/"})
    ...     [event.kind for event in session.events()]
    ['denied']
    """

    kind: str
    message: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Change:
    """A path that commands changed, from the workspace.

    >>> with Session(".", undo=True) as session:
    ...     session.write("plan", "")
    ...     session.changes()
    [Change(path='plan', action='added', is_directory=False, obstacle=None)]
    """

    path: str
    action: Literal["added", "modified", "removed"]
    is_directory: bool
    obstacle: str | None
    """Why a rollback leaves it: `changed_since`, `holds_others` or `git_may_need_it`."""


@dataclass(frozen=True)
class Rollback:
    """What a rollback did.

    >>> with Session(".", undo=True) as session:
    ...     session.write("draft", "")
    ...     [change.path for change in session.roll_back().undone]
    ['draft']
    """

    undone: list[Change]
    left: list[Change]
    saved_as: str | None
    """The checkpoint that has what was overwritten."""
