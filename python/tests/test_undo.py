"""Checkpoints, and the example that uses everything."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fumehood import Session

EXAMPLE = Path(__file__).parents[1] / "examples/tenants.py"


def test_a_rollback_leaves_what_the_user_changed_and_the_session_goes_on(project):
    with Session(project, undo=True) as session:
        session.write("kept", "")
        session.checkpoint("before")
        session.call("start_job", {"command": "sleep 3000"})
        session.call("shell", {"command": "rm add.sh; echo agent >notes; echo more >>test.sh"})
        assert "+more" in session.diff("before") and len(session.changes()) == 4
        (project / "notes").write_text("the user's own")

        rollback = session.roll_back("before")
        assert [(it.path, it.action) for it in rollback.undone] == [("add.sh", "removed"), ("test.sh", "modified")]
        assert [(it.path, it.obstacle) for it in rollback.left] == [("notes", "changed_since")]
        assert "signal 9" in session.call("read_job", {"job": 1, "wait_seconds": 300}).text
        assert session.run("sh test.sh; cat kept notes").stdout == "FAILED\nthe user's own"
        with pytest.raises(ValueError, match="no checkpoint"):
            session.roll_back("absent")
    with Session(project) as session, pytest.raises(ValueError, match="open it with undo"):
        session.changes()


def test_the_multi_tenant_example(tmp_path, api):
    assert len(EXAMPLE.read_text().splitlines()) < 100
    for name in ["ada", "bob"]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes").write_text(f"{name}'s words\n")
    command = [sys.executable, EXAMPLE, tmp_path, api.host]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as backend:

        def send(tenant, **message):
            print(json.dumps({"tenant": tenant, **message}), file=backend.stdin, flush=True)
            return json.loads(backend.stdout.readline())

        def shell(tenant, command, check="true"):
            return send(tenant, calls=[{"name": "shell", "input": {"command": command}}], check=check)

        assert len(json.loads(backend.stdout.readline())["tools"]) == 12
        for key in ["the-first-dummy-key", "the-second-dummy-key"]:
            assert send("ada", key=key)["key"] == "set"
            [reply] = shell("ada", f'curl -sS -H "Authorization: Bearer $API_KEY" http://{api.host}/')["replies"]
            assert api.keys[-1] == f"Bearer {key}" and "you sent" in reply and key not in reply

        assert shell("ada", "curl -sS http://asked.test/")["question"] == "asked.test:80"
        [reply] = shell("bob", "cat notes ../ada/notes; echo key=$API_KEY.")["replies"]
        assert "bob's words" in reply and "ada's words" not in reply and "key=." in reply
        assert "denied" in send("ada", answer="deny", host="asked.test:80")["replies"][0]

        undone = shell("bob", "echo broken >notes", check="grep words notes")
        assert not undone["kept"] and "+broken" in undone["diff"]
        assert shell("bob", "echo more >>notes", check="grep words notes")["kept"]
        assert "error" in send("../ada", key="a-dummy-key")
    assert backend.returncode == 0 and (tmp_path / "bob/notes").read_text() == "bob's words\nmore\n"
