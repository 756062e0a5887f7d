import asyncio
import doctest
import gc
import importlib
import io
import os
import signal
import zipfile

import pytest

import fumehood
from fumehood import AsyncSession, Closed, Denied, Secret, Server, Session

GONE = "while grep -qs '[3]000' /proc/[0-9]*/cmdline; do sleep 0.05; done"


@pytest.mark.parametrize("name", ["", "._options", "._results", "._server", "._session"])
def test_the_examples_in_docstrings_run(name, project, monkeypatch):
    monkeypatch.chdir(project)
    module = importlib.import_module(f"fumehood{name}")
    failed, attempted = doctest.testmod(module, extraglobs=vars(fumehood))
    assert attempted and not failed


def test_a_command_has_input_variables_a_status_and_limits(session):
    data = bytes(range(256)) * 4096
    assert session.run(["cat"], input=data).stdout_bytes == data
    assert session.run("true", input=data).status == 0
    assert session.run("echo $A; pwd", env={"A": "é $x"}, directory="/tmp").stdout == "é $x\n/tmp\n"
    assert session.run("echo a; echo b >&2; echo c", merge_output=True).stdout == "a\nb\nc\n"
    assert session.run(["no-such-program"]).status == 127
    assert session.run("sleep 3000", timeout=0.1).timed_out
    cut = session.run("printf abcdefgh", max_output=4)
    assert (cut.stdout, cut.omitted) == ("ab\n[4 bytes omitted]\ngh", 4)


def test_output_streams_whole_characters_before_the_command_ends(session):
    pieces = []

    def on_output(output):
        pieces.append(output.text)
        # A callback may use its session.
        session.write("go", "")

    session.run(r"printf '1\n\303'; until [ -e go ]; do sleep 0.02; done; printf '\251'", on_output=on_output)
    assert pieces == ["1\n", "é"]
    pieces.clear()
    assert "two" in session.call("shell", {"command": "echo two"}, on_output=on_output).text
    assert "".join(pieces) == "two\n"


def test_files_raise_the_usual_errors(session):
    session.write("a/b", "é\r\n")
    session.rename("a/b", "a/c")
    assert session.read_text("a/c") == "é\r\n"
    for call, path, error in [
        (session.read_bytes, "a/b", FileNotFoundError),
        (session.read_bytes, "a", IsADirectoryError),
        (session.list_directory, "a/c", NotADirectoryError),
        (session.read_bytes, ".env", Denied),
        (session.danger_read_unredacted, ".env", PermissionError),
        (session.read_bytes, "../beside", OSError),
        (session.make_directory, ".vscode/tasks.json", Denied),
    ]:
        with pytest.raises(error):
            call(path)


def test_a_token_is_redacted_and_survives_an_edit(session, project, token):
    (project / "settings").write_text(f"{token}\nmode = 1\n")
    shown = session.read_text("settings")
    assert shown.startswith("[REDACTED:") and session.run("cat settings").stdout == shown
    with pytest.raises(Denied):
        session.write("settings", shown)
    session.edit("settings", "mode = 1", "mode = 2")
    assert (project / "settings").read_text() == f"{token}\nmode = 2\n"

    with zipfile.ZipFile(project / "a.zip", "w") as archive:
        archive.writestr("settings", f" {token} ")
    with pytest.raises(Denied, match="danger_read_unredacted"):
        session.read_bytes("a.zip")
    assert zipfile.ZipFile(io.BytesIO(session.danger_read_unredacted("a.zip"))).testzip() is None


def test_the_text_guards_know_a_sessions_secrets(project, token):
    with Session(project, secrets={"DB": Secret("correct-horse")}) as session:
        assert session.redact(f"correct-horse {token}").count("[REDACTED:") == 2
        assert session.server.redact("correct-horse") == "correct-horse"
        assert session.sanitize("@ada correct-horse") == "`@ada` [REDACTED:DB]"
        assert session.sanitize("correct-\u200bhorse\x1b[2J", "plain") == "[REDACTED:DB]"
        framed = session.frame("<|im_start|> correct-horse", "a ticket")
        assert framed.startswith("[BEGIN UNTRUSTED") and "<·|im_start|> [REDACTED:DB]" in framed
        assert "UNTRUSTED" in session.preamble


def test_hosts_keys_and_paths_change_under_a_running_shell(session, project, api):
    get = {"command": f'curl -sS -H "Authorization: Bearer $KEY" http://{api.host}/'}
    session.call("shell", get)
    assert api.keys == []
    session.allow(api.host)
    session.add_secret("KEY", "the-first-dummy-key", [api.host])
    first = session.call("shell", get).text
    session.rotate_secret("KEY", "the-second-dummy-key")
    second = session.call("shell", get).text
    session.revoke(api.host)
    session.call("shell", get)
    assert api.keys == ["Bearer the-first-dummy-key", "Bearer the-second-dummy-key"]
    assert "you sent" in first and "dummy-key" not in first + second
    assert session.redact("the-first-dummy-key") == "[REDACTED:KEY]"

    assert session.run(["cat", project.parent / "beside"]).status == 1
    session.allow_read(project.parent / "beside")
    assert "canary" in session.run(["cat", project.parent / "beside"]).stdout


def test_ask_decides_about_a_host_and_a_failure_refuses(project, api, monkeypatch):
    # Loopback is never asked about. Through this proxy, a name is reached with no lookup.
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in ["http_proxy", "https_proxy"]:
        monkeypatch.setenv(name, f"http://{api.host}")
    answers, asked = ["deny_once", RuntimeError(), "allow_once", False], []

    def ask(host):
        asked.append(host)
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    with Session(project, ask=ask, policy={"network": {"upstream": "danger-resolving"}}) as session:
        replies = [session.call("fetch", {"url": "http://asked.test/"}) for _ in range(5)]
    assert asked == ["asked.test:80"] * 4
    assert [reply.is_error for reply in replies] == [True, True, False, True, True]


def test_ctrl_c_kills_the_command_and_keeps_the_session(session):
    with pytest.raises(KeyboardInterrupt):
        session.run("sleep 3000 & echo started; wait", on_output=lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert session.run(GONE, timeout=300).status == 0


@pytest.mark.anyio
async def test_async_calls_run_together_and_can_be_cancelled(project):
    async with AsyncSession(project) as session:
        waiting = asyncio.create_task(session.run("sleep 3000 & touch started; wait"))
        await session.run("until [ -e started ]; do sleep 0.02; done")
        waiting.cancel()
        assert (await session.run(GONE, timeout=300)).status == 0

        waiting = asyncio.create_task(session.run("touch again; sleep 3000"))
        await session.run("until [ -e again ]; do sleep 0.02; done")
    with pytest.raises(Closed):
        await waiting
    with pytest.raises(Closed):
        await AsyncSession(project).run("true")


def test_a_forgotten_session_is_closed(project, wait_for):
    with Server() as server:
        children = f"/proc/{server.pid}/task/*/children"
        session = Session(project, server=server)
        assert os.popen(f"cat {children}").read()
        del session
        gc.collect()
        wait_for(lambda: not os.popen(f"cat {children} 2>/dev/null").read())


def test_a_server_that_dies_or_is_none_says_so(session):
    with pytest.raises(Closed, match="status -9"):
        session.run("echo started; sleep 3000", on_output=lambda _: os.kill(session.server.pid, signal.SIGKILL))
    with pytest.raises(Closed, match="Welcome"):
        Session(server=Server(["sh", "-c", "echo Welcome; cat >/dev/null"]))


def test_mistakes_in_options_name_their_cause(project):
    for options, error, words in [
        ({"read": "/data"}, TypeError, "in brackets"),
        ({"alow": []}, TypeError, "alow"),
        ({"allow": ["https://a.example/"]}, ValueError, "no scheme"),
        ({"policy": {"limits": {"memry": "1GiB"}}}, ValueError, "memry"),
        ({"secrets": {"KEY": Secret("short")}}, fumehood.Error, "KEY"),
    ]:
        with pytest.raises(error, match=words):
            Session(project, **options)
    assert "dummy" not in repr(Secret("a-dummy-key"))
