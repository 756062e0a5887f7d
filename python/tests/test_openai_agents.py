import io
from pathlib import Path

import pytest
from agents import ApplyPatchOperation, RunConfig, Runner
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.entries import File
from agents.sandbox.errors import WorkspaceArchiveWriteError
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall

from fumehood.adapters.openai_agents import FumehoodSandboxClient

pytestmark = pytest.mark.anyio


async def test_a_scripted_agent(project, check_agents_work, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    patch = "*** Begin Patch\n*** Update File: add.sh\n@@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n*** End Patch\n"
    model = ScriptedModel(
        [
            [function_call("exec_command", {"cmd": "sh test.sh"}, call_id="1")],
            [ResponseCustomToolCall(type="custom_tool_call", name="apply_patch", input=patch, call_id="2")],
            [function_call("exec_command", {"cmd": "sh test.sh; cat .env ../beside"}, call_id="3")],
            [assistant_message("Done.")],
        ]
    )
    config = RunConfig(sandbox=SandboxRunConfig(client=FumehoodSandboxClient(project)), tracing_disabled=True)
    result = await Runner.run(SandboxAgent(name="coder", model=model), "Mend the test.", run_config=config)
    check_agents_work(str([item.output for item in result.new_items if item.type == "tool_call_output_item"]))


async def test_a_resumed_session_keeps_the_work(project, tmp_path, token):
    client = FumehoodSandboxClient(project)
    async with await client.create(manifest=Manifest(entries={"task": File(content=b"to do")})) as session:
        assert (await session.exec("cat task")).stdout == b"to do"
        await session.write(Path("task"), io.BytesIO(token.encode()))
        archive = await session.persist_workspace()
    await client.delete(session)

    state = client.deserialize_session_state(client.serialize_session_state(session.state))
    async with await client.resume(state) as session:
        assert (await session.exec("cat task")).stdout.startswith(b"[REDACTED:")
    assert (project / "task").read_text() == token and "canary" in (project / ".env").read_text()

    (tmp_path / "copy").mkdir()
    async with await FumehoodSandboxClient(tmp_path / "copy").create() as session:
        await session.hydrate_workspace(archive)
    assert (tmp_path / "copy/task").read_text() == token


async def test_a_read_is_redacted_and_a_patch_keeps_the_secret(project, token):
    (project / "settings").write_text(f"port = 1\nkey = {token}\n")
    change = {"type": "update_file", "path": "settings", "diff": "@@\n-port = 1\n+port = 2\n"}
    async with await FumehoodSandboxClient(project).create() as session:
        assert b"key = [REDACTED:" in (await session.read(Path("settings"))).read()
        with pytest.raises(WorkspaceArchiveWriteError, match="holds a secret"):
            await session.apply_patch(ApplyPatchOperation(**change, move_to="moved"))
        await session.apply_patch(ApplyPatchOperation(**change))
    assert (project / "settings").read_text() == f"port = 2\nkey = {token}\n"
