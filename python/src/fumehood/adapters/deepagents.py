"""The sandbox of a deep agent: `create_deep_agent(model, backend=FumehoodSandbox(session))`."""

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from .. import Error, LimitExceeded, Session

DEFAULT_TIMEOUT_SECONDS = 120
# Files are read through `execute`, and a cut would damage them.
MAX_OUTPUT_BYTES = 8 << 20

_ERRORS = {FileNotFoundError: "file_not_found", PermissionError: "permission_denied", IsADirectoryError: "is_directory"}


class FumehoodSandbox(BaseSandbox):
    """A backend over a session, which its owner closes. What it reads is redacted. Its file tools need `python3`."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def id(self) -> str:
        return self.session.name

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # deepagents writes 0 for no limit.
        seconds = DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout or None
        result = self.session.run(command, timeout=seconds, merge_output=True, max_output=MAX_OUTPUT_BYTES)
        output = result.stdout + ("\n[timed out]" if result.timed_out else "")
        return ExecuteResponse(output=output, exit_code=result.status, truncated=result.omitted > 0)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, data) for path, data in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, data: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self.session.write(path, data)
        except (OSError, LimitExceeded) as error:
            return FileUploadResponse(path, error=_describe(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, content=self.session.read_bytes(path))
        except (OSError, LimitExceeded) as error:
            return FileDownloadResponse(path, error=_describe(error))


def _describe(error: OSError | Error) -> str:
    """A denial keeps its own words, which give the rule."""
    return next((name for kind, name in _ERRORS.items() if type(error) is kind), str(error))
