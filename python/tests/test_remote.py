"""A server in a container, where user namespaces are blocked. FUMEHOOD_IMAGE holds the binary and a shell."""

import json
import os
import subprocess

from fumehood import Server, Session


def check(command):
    with Server(command) as server:
        setup = Session("/work", server=server, backend="auto")
        setup.run("mkdir ada bob && echo canary >bob/notes", timeout=300)
        with Session("/work/ada", server=server) as session:
            assert session.enforcement["backend"] == "landlock"
            data = bytes(range(256)) * 4096
            session.write("data", data)
            assert session.run(["cat", "data"]).stdout_bytes == data
            session.call("shell", {"command": "mkdir inner; cd inner; export A=1"})
            assert "1 /work/ada/inner" in session.call("shell", {"command": "echo $A $PWD"}).text
            assert "Permission denied" in session.run("cat ../bob/notes").stderr
        assert setup.read_text("bob/notes") == "canary\n"


def test_docker_run():
    options = ["--rm", "--network=none", "--cap-drop=ALL", "--user=1000", "--pull=never"]
    check(["docker", "run", "-i", *options, os.environ["FUMEHOOD_IMAGE"], "fumehood", "serve"])


def test_kubectl_exec():
    # Only tests/cluster sets this, so no other cluster is ever used.
    assert os.environ["CLUSTER_NODE"]
    security = {
        "runAsNonRoot": True,
        "runAsUser": 1000,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "hood", "image": os.environ["FUMEHOOD_IMAGE"], "command": ["sleep", "3000"]}
    spec = {"containers": [{**container, "securityContext": security}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hood"}, "spec": spec}
    kubectl = ["kubectl", "--namespace", "restricted"]
    subprocess.run([*kubectl, "apply", "-f", "-"], input=json.dumps(pod).encode(), check=True)
    subprocess.run([*kubectl, "wait", "--for=condition=Ready", "--timeout=300s", "pod/hood"], check=True)
    check([*kubectl, "exec", "-i", "hood", "--", "fumehood", "serve"])
