"""Pydantic AI's workspace: `await agent.run(prompt, workspace=FumehoodWorkspace(session))`."""

import contextlib
import errno
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence

from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from .. import AsyncSession, Closed, Result

MAX_OUTPUT_BYTES = 32 << 20

_KIND = 'if [ -d "$1" ]; then echo directory; elif [ -e "$1" ]; then echo file; fi'
_LINKED_DIRECTORIES = (
    'cd "$1" || exit; for n in * .*; do if [ -L "$n" ] && [ -d "$n" ]; then printf "%s\\0" "$n"; fi; done'
)


class FumehoodWorkspace:
    """A `WorkspaceBackend` over an open session, which its owner closes. What it reads is redacted."""

    def __init__(self, session: AsyncSession) -> None:
        self.session = session

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="fumehood", id=self.session.name)

    async def working_dir(self) -> str:
        if not self.session.is_open:
            raise WorkspaceUnavailableError("the session is not open")
        return self.session.directory

    async def run(
        self,
        command: str | Sequence[str],
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a string needs shell=True, and a list of arguments needs shell=False")
        if timeout is not None and not (math.isfinite(timeout) and timeout > 0):
            raise ValueError("timeout must be a positive finite number or None")
        with _available():
            result = await self.session.run(command, env=env, timeout=timeout, max_output=MAX_OUTPUT_BYTES)
        stdout, stderr = result.stdout, result.stderr
        if result.timed_out:
            raise WorkspaceTimeoutError("the command timed out", stdout=stdout, stderr=stderr)
        if result.omitted:
            message = "the command printed over 32 MiB"
            raise WorkspaceOutputLimitError(message, limit=MAX_OUTPUT_BYTES, stdout=stdout, stderr=stderr)
        return CommandResult(exit_code=result.status, stdout=stdout, stderr=stderr)

    async def read_bytes(self, path: str) -> bytes:
        with _available():
            return await self.session.read_bytes(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        with _available():
            await self.session.write(path, data)

    async def exists(self, path: str) -> bool:
        return bool((await self._script(_KIND, path)).stdout)

    async def stat(self, path: str) -> FileEntry:
        kind = (await self._script(_KIND, path)).stdout
        if not kind:
            raise FileNotFoundError(path)
        return FileEntry(name=posixpath.basename(path), path=path, is_dir=kind == "directory\n", size=None)

    async def realpath(self, path: str) -> str:
        return (await self._script('realpath -m -- "$1"', path)).stdout.removesuffix("\n")

    async def list_dir(self, path: str) -> list[FileEntry]:
        with _available():
            entries = await self.session.list_directory(path)
        linked = (await self._script(_LINKED_DIRECTORIES, path)).stdout.split("\0")
        return [
            FileEntry(
                name=it.name, path=posixpath.join(path, it.name), is_dir=it.is_directory or it.name in linked, size=None
            )
            for it in entries
        ]

    async def make_dir(self, path: str) -> None:
        try:
            with _available():
                await self.session.make_directory(path)
        except NotADirectoryError:
            if await self.exists(path):
                raise FileExistsError(path) from None
            raise

    async def remove(self, path: str) -> None:
        # A symlink is removed itself, so only the directories above it are resolved.
        above, name = posixpath.split(posixpath.normpath(path))
        found = await self._script('cd -P "$1" 2>/dev/null && pwd; :', above)
        real = posixpath.join(found.stdout.removesuffix("\n"), name)
        if found.stdout and posixpath.commonpath([real, self.session.directory]) == real:
            raise ValueError(f"{path!r} is, or holds, the working directory")
        try:
            with _available():
                await self.session.remove(path)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:
                raise
            await self._script('rm -rf -- "$1"', posixpath.join(above, name))

    # Without these two, Pydantic AI would copy what it read, with markers in place of secrets.

    async def move(self, src: str, dst: str) -> None:
        await self._script('mkdir -p -- "${2%/*}/" && mv -fT -- "$1" "$2"', src, dst)

    async def copy(self, src: str, dst: str) -> None:
        await self._script('mkdir -p -- "${2%/*}/" && cp -RPT --remove-destination -- "$1" "$2"', src, dst)

    async def _script(self, script: str, *arguments: str) -> Result:
        with _available():
            result = await self.session.run(["/bin/sh", "-c", script, "sh", *arguments])
        if result.status:
            raise OSError(result.stderr.strip())
        return result


@contextlib.contextmanager
def _available() -> Iterator[None]:
    try:
        yield
    except Closed as error:
        raise WorkspaceUnavailableError(str(error)) from error
