"""Runs the real clients against scripted models, and prints what each model last saw.

Start it in new network and PID namespaces, with a scenario's name and a JSON object of scripts.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from model import Model, bring_up_loopback

HOME = os.environ["HOME"]
PORTS = {"claude": 8001, "codex": 8002, "nested": 8003}
PATIENCE = 180


def tmux(*arguments):
    command = ["tmux", "-S", f"{HOME}/tmux", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def open_window(participant, *command):
    name = f"COORDINATOR_PARTICIPANT={participant}"
    options = ["-d", "-s", participant, "-x", "150", "-y", "60", "-PF", "#{pane_pid}"]
    return int(tmux("new-session", *options, "env", name, *command))


def wait_until(condition, participant):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, tmux("capture-pane", "-pt", participant)
        time.sleep(0.2)


def status():
    return json.loads(subprocess.check_output(["coordinator", "status", "--json"]))


def one_prompt():
    command = ["claude", "-p", "Carry on.", "--permission-mode", "acceptEdits"]
    variables = {"COORDINATOR_PARTICIPANT": "bob", "COORDINATOR_BUDGET": "1000000"}
    session = subprocess.run(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=PATIENCE,
        check=False,
    )
    assert session.returncode == 0, session
    return {}


def two_windows():
    """Each client gets one prompt, as it starts. Nothing is ever typed."""
    claude, codex = models["claude"], models["codex"]
    Path(HOME, ".claude.json").write_text(
        json.dumps(
            {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": ["dummy"]},
                "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
            }
        )
    )
    nested = Path(HOME, "nested")
    nested.write_text(
        f"#!/bin/sh\nANTHROPIC_BASE_URL={models['nested'].url} claude -p Hi </dev/null"
    )
    nested.chmod(0o700)

    open_window("bob", "codex", "Carry on.")
    wait_until(lambda: codex.idle, "bob")
    # Only a wake can then bring the answer to Claude Code.
    codex.before_replying = lambda: wait_until(lambda: claude.idle, "alice")
    options = ["--permission-mode", "acceptEdits", "--allowedTools", f"Bash({nested})"]
    pid = open_window("alice", "claude", "Carry on.", *options)
    wait_until(lambda: claude.idle, "alice")
    wait_until(codex.has_finished, "bob")
    wait_until(claude.has_finished, "alice")

    before = status()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: len(status()["claims"]) < len(before["claims"]), "bob")
    return {"before_kill": before, "after_kill": status()}


bring_up_loopback()
scripts = json.loads(sys.argv[2])
models = {name: Model(port, scripts.get(name, [])) for name, port in PORTS.items()}
os.environ |= {
    "ANTHROPIC_API_KEY": "dummy",
    "ANTHROPIC_BASE_URL": models["claude"].url,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "LANG": "C.UTF-8",
}
for variable in ["TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"]:
    os.environ[variable] = HOME + "/tmp"
os.mkdir(HOME + "/tmp", 0o700)
found = globals()[sys.argv[1]]()
print(json.dumps(found | {name: it.conversation for name, it in models.items()}))
