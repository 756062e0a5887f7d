import asyncio
import inspect
import subprocess
import traceback
from pathlib import Path

import pytest
from deepagents import create_deep_agent
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests.integration_tests import SandboxIntegrationTests

from fumehood import Session
from fumehood.adapters.deepagents import FumehoodSandbox


class Unconfined(BaseSandbox):
    id = "unconfined"

    def execute(self, command, *, timeout=None):
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        return ExecuteResponse(done.stdout, done.returncode)

    def upload_files(self, files):
        for path, data in files:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(data)
        return [FileUploadResponse(path) for path, _ in files]

    def download_files(self, paths):
        return [FileDownloadResponse(path, Path(path).read_bytes()) for path in paths]


class Suite(SandboxIntegrationTests):
    sandbox = None


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Session(tmp_path_factory.mktemp("workspace")) as session:
        yield FumehoodSandbox(session)


@pytest.mark.parametrize("name", [name for name in vars(SandboxIntegrationTests) if name.startswith("test_")])
def test_langchains_case_passes_if_it_does_with_no_sandbox(name, sandbox, tmp_path):
    def run(backend, root):
        case = getattr(Suite(), name)
        fixtures = {"sandbox_backend": backend, "sandbox_test_root": root}
        result = case(*(fixtures[name] for name in inspect.signature(case).parameters))
        if inspect.iscoroutine(result):
            asyncio.run(result)

    try:
        run(sandbox, f"{sandbox.session.directory}/{name}")
    except AssertionError as inside:
        with pytest.raises(AssertionError) as outside:
            run(Unconfined(), str(tmp_path / name))
        assert outside.traceback[-1].lineno + 1 == traceback.extract_tb(inside.__traceback__)[-1].lineno
        pytest.xfail("it fails at the same line with no sandbox")


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def test_a_scripted_agent(session, project, check_agents_work):
    calls = [
        ("execute", {"command": "sh test.sh"}),
        ("read_file", {"file_path": f"{project}/add.sh"}),
        ("edit_file", {"file_path": f"{project}/add.sh", "old_string": "-", "new_string": "+"}),
        ("execute", {"command": "sh test.sh; cat .env ../beside"}),
        ("read_file", {"file_path": f"{project}/.env"}),
        ("read_file", {"file_path": f"{project.parent}/beside"}),
    ]
    turns = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": str(i)}]) for i, (n, a) in enumerate(calls)]
    agent = create_deep_agent(Scripted(messages=iter([*turns, "Done."])), backend=FumehoodSandbox(session))
    messages = agent.invoke({"messages": "Mend the test."})["messages"]
    check_agents_work(str([message.content for message in messages if message.type == "tool"]))
