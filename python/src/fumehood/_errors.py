"""The protocol's errors, as exceptions."""

import errno
from typing import Any


class Error(Exception):
    """A request failed. A file operation raises the usual `OSError` instead, and a bad argument `ValueError`."""


class Denied(Error, PermissionError):
    """The policy, or the server's ceiling, refuses it. The message gives the rule."""


class LimitExceeded(Error):
    """It is past a stated limit. The session goes on."""


class Closed(Error):
    """The session or its server has ended."""


_BY_CODE: dict[int, type[Exception]] = {-32602: ValueError, 2: Denied, 3: LimitExceeded, 4: Closed}


def exception_for(error: dict[str, Any]) -> Exception:
    if name := error.get("data", {}).get("errno"):
        return OSError(getattr(errno, name, errno.EIO), error["message"])
    return _BY_CODE.get(error["code"], Error)(error["message"])
