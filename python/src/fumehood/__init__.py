"""A sandbox for an AI agent's shell, file and web tools, which never holds a real key.

>>> with Session(".") as session:
...     session.run("echo hello").stdout
'hello\\n'
"""

from ._errors import Closed, Denied, Error, LimitExceeded
from ._options import Answer, Options, Secret
from ._results import Change, Entry, Event, Output, Reply, Result, Rollback, Tool
from ._server import Server
from ._session import AsyncSession, Session

__all__ = [
    "Answer",
    "AsyncSession",
    "Change",
    "Closed",
    "Denied",
    "Entry",
    "Error",
    "Event",
    "LimitExceeded",
    "Options",
    "Output",
    "Reply",
    "Result",
    "Rollback",
    "Secret",
    "Server",
    "Session",
    "Tool",
]
