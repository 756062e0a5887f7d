"""The OpenAI Agents SDK's sandbox: `SandboxRunConfig(client=FumehoodSandboxClient(workspace))`."""

import io
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal, Unpack

from agents.sandbox.errors import (
    ExecTimeoutError,
    WorkspaceArchiveReadError,
    WorkspaceArchiveWriteError,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.manifest import Manifest
from agents.sandbox.session import BaseSandboxSession, SandboxSession, SandboxSessionState
from agents.sandbox.session.sandbox_client import BaseSandboxClient
from agents.sandbox.snapshot import LocalSnapshotSpec, NoopSnapshot, NoopSnapshotSpec, SnapshotBase, SnapshotSpec
from agents.sandbox.types import ExecResult, User

from .. import Answer, AsyncSession, Error, Options, Server
from .._options import Path as AnyPath

MARKER = b"[REDACTED:"


class FumehoodSessionState(SandboxSessionState):
    """It holds no policy, so a stored state cannot grant anything when it is resumed."""

    type: Literal["fumehood"] = "fumehood"


class FumehoodSandboxSession(BaseSandboxSession):
    state: FumehoodSessionState

    def __init__(self, state: FumehoodSessionState, session: AsyncSession) -> None:
        self.state = state
        self.session = session
        self._masked: tuple[str, bytes] | None = None
        """The last file that was read, if it had a secret, as it was shown."""

    async def running(self) -> bool:
        return self.session.is_open

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse_user(user)
        name = self.normalize_path(path).as_posix()
        try:
            shown = await self.session.read_bytes(name)
        except FileNotFoundError as error:
            raise WorkspaceReadNotFoundError(path=path, cause=error) from error
        except OSError as error:
            raise WorkspaceArchiveReadError(path=path, cause=error) from error
        self._masked = (name, shown) if MARKER in shown else None
        return io.BytesIO(shown)

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse_user(user)
        name, contents = self.normalize_path(path, for_write=True).as_posix(), data.read()
        masked, self._masked = self._masked, None
        try:
            if masked is None or MARKER not in contents:
                await self.session.write(name, contents)
            elif masked[0] == name:
                # The SDK patches a file by reading it and writing all of it. An edit keeps the real values.
                await self.session.edit(name, masked[1].decode(), contents.decode())
            else:
                # Or it would save the markers, and then remove the only file that has the values.
                raise PermissionError(f"{masked[0]} holds a secret; move or copy it with the shell")
        except (OSError, Error) as error:
            raise WorkspaceArchiveWriteError(path=path, cause=error, message=str(error)) from error

    async def persist_workspace(self) -> io.IOBase:
        archive = f"/tmp/{uuid.uuid4().hex}.tar"
        skipped = [f"--exclude=./{path.as_posix()}" for path in self._persist_workspace_skip_relpaths()]
        await self._exec_checked_nonzero("tar", "-cf", archive, *skipped, ".")
        try:
            return io.BytesIO(await self.session.danger_read_unredacted(archive))
        finally:
            await self.session.remove(archive)

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        result = await self.session.run(["tar", "-xf", "-", "--no-same-owner"], input=data.read())
        if result.status:
            raise WorkspaceArchiveWriteError(path=Path(self.session.directory), message=result.stderr)

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _refuse_user(user)
        # The SDK's login shell would replace the PATH that leads to the user's toolchains.
        return super()._prepare_exec_command(*command, shell=["sh", "-c"] if shell is True else shell, user=None)

    async def _exec_internal(self, *command: str | Path, timeout: float | None = None) -> ExecResult:
        env = await self.state.manifest.environment.resolve()
        result = await self.session.run(command, env=env, timeout=timeout)
        if result.timed_out:
            raise ExecTimeoutError(command=command, timeout_s=timeout)
        return ExecResult(stdout=result.stdout_bytes, stderr=result.stderr_bytes, exit_code=result.status)

    async def _shutdown_backend(self) -> None:
        await self.session.close()


class FumehoodSandboxClient(BaseSandboxClient[None]):
    """Opens an `AsyncSession` with these arguments for each run. The workspace is the manifest's root.

    The workspace is a directory that outlasts the run, so no snapshot is taken: restoring one would empty it first.
    """

    backend_id = "fumehood"
    supports_default_options = True

    def __init__(
        self,
        workspace: AnyPath | None = None,
        *,
        server: Server | None = None,
        ask: Callable[[str], Awaitable[Answer]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._open: Callable[[], AsyncSession] = lambda: AsyncSession(workspace, server=server, ask=ask, **options)

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        # The runner passes a local one when its caller named none.
        if not isinstance(snapshot, LocalSnapshotSpec | NoopSnapshotSpec | NoopSnapshot | None):
            raise TypeError("fumehood takes no snapshots, since its workspace outlasts the run")
        manifest = manifest or Manifest()
        self._validate_manifest_for_create(manifest)
        return await self._attach(FumehoodSessionState(manifest=manifest, snapshot=NoopSnapshot(id="none")))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        if not isinstance(state, FumehoodSessionState):
            raise TypeError("that state is not of a fumehood session")
        return await self._attach(state.model_copy(update={"snapshot": NoopSnapshot(id="none")}))

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """The workspace is the user's, and stays."""
        await session.shutdown()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, FumehoodSessionState)

    async def _attach(self, state: FumehoodSessionState) -> SandboxSession:
        session = await self._open()
        if state.manifest.root not in (Manifest().root, session.directory):
            await session.close()
            raise ValueError(f"the manifest's root must be the workspace, {session.directory!r}, or be left out")
        state.manifest = state.manifest.model_copy(update={"root": session.directory})
        inner = FumehoodSandboxSession(state, session)
        # A manifest's files must not be written again over the agent's work.
        inner._set_start_state_preserved(state.workspace_root_ready)
        return self._wrap_session(inner)


def _refuse_user(user: str | User | None) -> None:
    if user is not None:
        raise ValueError("a fumehood sandbox has one user; leave out `run_as`")
