"""A server that was given policy options."""

import socket
import subprocess

import pytest

from fumehood import Denied, Secret, Server, Session


@pytest.fixture
def server(project, api, monkeypatch):
    for directory in ["ada/private", "ada/fixed", "bob", ".git/hooks", "../data"]:
        (project / directory).mkdir(parents=True)
    (project / "ada/private/notes").write_text("the canary's words")
    (project / "out").symlink_to(project.parent)
    policy = project.parent / "ceiling.toml"
    policy.write_text(f"""
        version = 1
        workspace = "{project}"
        files = {{ read = ["{project.parent}/data", "ada/fixed"], hide = ["ada/private"] }}
        network.allow = ["*.example.com", "{api.host}"]
        secrets.KEY.hosts = ["{api.host}"]
        limits.timeout = "10m"
        output.redact = true
    """)
    monkeypatch.setenv("KEY", "the-servers-dummy-key")
    monkeypatch.setenv("OTHER", "the canary's words")
    with Server(["fumehood", "serve", "--policy", policy]) as server:
        yield server


def test_a_session_gets_the_ceiling_or_less(server, api):
    whole = Session(server=server)
    reply = whole.run(f'ls bob && curl -sS -H "Authorization: Bearer $KEY" http://{api.host}/').stdout
    assert api.keys == ["Bearer the-servers-dummy-key"] and "dummy-key" not in reply

    ada = Session("ada", server=server, allow=["api.example.com"], read=[], timeout=60)
    assert ada.run("touch mine").status == 0
    for command in ["ls ../bob", "cat private/notes", "touch fixed/a", "ls ../../data", "printenv KEY"]:
        assert ada.run(command).status, command
    assert ada.call("fetch", {"url": f"http://{api.host}/"}).is_error
    ada.allow(api.host)
    assert not ada.call("fetch", {"url": f"http://{api.host}/"}).is_error


def test_a_client_cannot_widen_the_ceiling(server, project):
    for workspace in ["..", "out", ".git", ".git/hooks", "ada/private", "/", "absent"]:
        with pytest.raises(Denied, match="workspace"):
            Session(workspace, server=server)
    for options in [
        {"read": [project.parent]},
        {"read": [".env"]},
        {"protect": [".env"]},
        {"write": [project.parent / "data"]},
        {"write": [".git/hooks"]},
        {"allow": ["example.org"]},
        {"allow": ["api.example.com:22"]},
        {"allow": ["api.example.com:*"]},
        {"allow": ["*"]},
        {"allow_private": ["api.example.com"]},
        {"timeout": 3600},
        {"backend": "landlock"},
        {"secrets": {"KEY": Secret("another-dummy-key", ["api.example.com"])}},
        {"secrets": {"KEY": Secret("another-dummy-key")}},
        {"policy": {"secrets": {"NEW": {"hosts": ["api.example.com"], "command": "printenv OTHER"}}}},
        {"policy": {"env": {"pass": ["OTHER"]}}},
        {"policy": {"output": {"redact": False}}},
        {"policy": {"output": {"audit": "../log"}}},
        {"policy": {"network": {"publish": [4000]}}},
        {"policy": {"preset": "system"}},
        {"policy": {"home": ".."}},
    ]:
        with pytest.raises(Denied):
            Session(server=server, **options)

    session = Session(server=server)
    for grant in [
        lambda: session.allow("example.org"),
        lambda: session.allow_private("api.example.com"),
        lambda: session.allow_read(project.parent / "beside"),
        lambda: session.rotate_secret("KEY", "another-dummy-key"),
    ]:
        with pytest.raises(Denied):
            grant()


def test_what_a_client_may_add_grants_nothing(server, project):
    beside, asked = project.parent / "beside", []
    variables = {"HOME": str(project.parent), "PATH": f"/usr/bin:/bin:{project.parent}"}
    session = Session(server=server, hide=[beside, "add.sh"], env=variables, ask=asked.append)
    assert "canary's" not in session.run(["cat", beside, ".env"]).stdout
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        assert session.call("fetch", {"url": f"http://127.0.0.1:{decoy.getsockname()[1]}/"}).is_error
    assert asked == []
    assert Session(server=server, timeout=0.5).run("sleep 3000", timeout=3000).timed_out


def test_an_option_that_repeats_a_default_still_makes_a_ceiling(project, monkeypatch):
    monkeypatch.chdir(project)
    with Server(["fumehood", "serve", "--preset", "workspace"]) as server, pytest.raises(Denied):
        Session(project.parent, server=server)


def test_a_narrower_workspace_loses_no_rule_and_gains_no_grant(project):
    script = """
        git init -q; git config core.hooksPath tools/hooks; mkdir -p tools/hooks mise ada/private
        echo notes > ada/private/notes; git init -q ../other
        git -C ../other -c user.name=A -c user.email=a@a.test commit -q --allow-empty -m one
        git -C ../other worktree add -q "$PWD/linked"
    """
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)
    policy = project.parent / "ceiling.toml"
    policy.write_text(f'version = 1\nworkspace = "{project}"\nfiles.hide_ungranted = ["ada/private"]')
    with Server(["fumehood", "serve", "--policy", policy]) as server:
        for workspace in ["tools", "mise", "linked"]:
            with pytest.raises(Denied, match="workspace"):
                Session(workspace, server=server)
        assert Session("ada", server=server).run("touch mine; ! cat private/notes").status == 0


def test_a_key_that_a_session_does_not_get_confirms_no_guess(server):
    session = Session(server=server, allow=[])
    assert session.redact("the-servers-dum") == "the-servers-dum"
    assert "dummy" not in session.redact("the-servers-dummy-key")
