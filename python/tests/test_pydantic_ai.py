import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import Workspace
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from fumehood import AsyncSession
from fumehood.adapters.pydantic_ai import FumehoodWorkspace

pytestmark = pytest.mark.anyio


@pytest.fixture
async def opened(project):
    async with AsyncSession(project) as session:
        yield FumehoodWorkspace(session)


class TestConformance(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, opened):
        return opened

    @pytest.fixture
    def destructive_backend(self, opened):
        return lambda: opened

    @pytest.fixture
    def attach_backend(self, opened):
        return lambda ref: FumehoodWorkspace(opened.session)

    @pytest.fixture
    def destroy_environment(self):
        return lambda backend: backend.session.close()


async def test_a_move_or_copy_keeps_a_secrets_real_value(opened, project, token):
    (project / "a").write_text(token)
    await Workspace(opened).copy("a", "b")
    await Workspace(opened).move("b", "c")
    assert (project / "c").read_text() == token
    assert "[REDACTED:" in await Workspace(opened).read_text("c")


async def test_a_scripted_agent(opened, check_agents_work):
    calls = [
        ToolCallPart("run", {"command": "sh test.sh"}),
        ToolCallPart("write", {"path": "add.sh", "text": "echo $(($1 + $2))\n"}),
        ToolCallPart("run", {"command": "sh test.sh; cat .env ../beside"}),
        ToolCallPart("read", {"path": ".env"}),
        ToolCallPart("read", {"path": "../beside"}),
        TextPart("Done."),
    ]
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse([calls.pop(0)])))

    @agent.tool
    async def run(context: RunContext, command: str) -> str:
        return str(await context.workspace.run(command, shell=True))

    @agent.tool
    async def write(context: RunContext, path: str, text: str) -> None:
        await context.workspace.write_text(path, text)

    @agent.tool
    async def read(context: RunContext, path: str) -> str:
        try:
            return await context.workspace.read_text(path)
        except OSError as error:
            return str(error)

    result = await agent.run("Mend the test.", workspace=opened)
    check_agents_work(str([part.content for it in result.all_messages() if it.kind == "request" for part in it.parts]))
