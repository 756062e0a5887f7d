"""A session's options, and the policy that they come to."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]

Answer: TypeAlias = Literal["allow", "allow_once", "deny", "deny_once"] | bool
"""What `ask` returns about a host. `True` and `False` hold for the rest of the session."""


@dataclass(frozen=True)
class Secret:
    """A key that commands can use at `hosts`, which must be allowed too, and never hold. With no hosts it is only masked.

    >>> key = Secret("a-dummy-key", hosts=["api.example.com"])
    >>> with Session(".", allow=["api.example.com"], secrets={"API_KEY": key}) as session:
    ...     session.run('test "$API_KEY" && echo "$API_KEY" | grep -c dummy').stdout
    '0\\n'
    """

    value: str = field(repr=False)
    hosts: Sequence[str] = ()
    headers: Sequence[str] | None = None
    """The only headers that carry it, in place of the usual ones."""


class Options(TypedDict, total=False):
    """The keyword arguments of a session. Relative paths start from the workspace.

    >>> options: Options = {"env": {"MODE": "test"}, "timeout": 60}
    >>> with Session(".", **options) as session:
    ...     session.run("echo $MODE").stdout
    'test\\n'
    """

    read: Sequence[Path]
    write: Sequence[Path]
    hide: Sequence[Path]
    protect: Sequence[Path]
    allow: Sequence[str]
    allow_private: Sequence[str]
    deny: Sequence[str]
    env: Mapping[str, str]
    secrets: Mapping[str, Secret]
    timeout: float
    """The most seconds that any command gets."""
    undo: bool
    """Keep what is changed, for checkpoints and rollback."""
    backend: Literal["native", "landlock", "docker", "auto"]
    policy: Mapping[str, Any]
    """Any other keys of the policy file, such as `{"limits": {"memory": "2GiB"}}`."""


_LISTS = {
    **dict.fromkeys(["read", "write", "hide", "protect"], "files"),
    **dict.fromkeys(["allow", "allow_private", "deny"], "network"),
}


def open_params(workspace: Path | None, options: Options) -> dict[str, Any]:
    rest: dict[str, Any] = dict(options)
    policy = {key: dict(it) if isinstance(it, Mapping) else it for key, it in rest.pop("policy", {}).items()}
    if workspace is not None:
        policy["workspace"] = os.fspath(workspace)
    values = {}
    for key, value in rest.items():
        if key in _LISTS:
            section = policy.setdefault(_LISTS[key], {})
            section[key] = [*section.get(key, []), *strings(key, value)]
        elif key == "env":
            section = policy.setdefault("env", {})
            section["set"] = {**section.get("set", {}), **value}
        elif key == "timeout":
            policy.setdefault("limits", {})["timeout"] = f"{round(value * 1000)}ms"
        elif key == "undo":
            policy.setdefault("files", {})["undo"] = value
        elif key == "backend":
            policy["backend"] = value
        elif key == "secrets":
            for name, secret in value.items():
                if not isinstance(secret, Secret):
                    raise TypeError("each of `secrets` is a Secret(value, hosts)")
                values[name] = secret.value
                if secret.hosts:
                    policy.setdefault("secrets", {})[name] = secret_use(secret)
        else:
            raise TypeError(f"a session has no option {key!r}")
    return {"policy": policy, "secrets": values}


def secret_use(secret: Secret) -> dict[str, list[str]]:
    use = {"hosts": strings("hosts", secret.hosts)}
    if secret.headers is not None:
        use["headers"] = strings("headers", secret.headers)
    return use


def strings(name: str, items: Sequence[Path]) -> list[str]:
    # A string is a sequence too, and `read="/data"` would grant "/".
    if isinstance(items, str | os.PathLike):
        raise TypeError(f"`{name}` is a list; put {items!r} in brackets")
    return [os.fspath(item) for item in items]
