"""git clones and pushes with a token or a private key that the sandbox never holds."""

import email
import os
import socket
import subprocess
import threading

from machine import BROKER, Machine, program
from servers import ADDRESS

AUTHOR = ["-c", "user.name=Test", "-c", "user.email=test@api.test"]
# Past git's 1 MiB buffer, so that a push over HTTPS is chunked.
CHANGE = f"""
    cd clone
    head -c 1500000 /dev/urandom > data
    git add data
    git {" ".join(AUTHOR)} commit -qm second
    git push -q
    git rev-parse HEAD
"""


class Repositories(Machine):
    def setUp(self):
        super().setUp()
        self.host("git", "init", "-q", "first")
        self.host(
            "git", "-C", "first", *AUTHOR, "commit", "--allow-empty", "-m", "first"
        )
        self.host("git", "clone", "-q", "--bare", "first", "origin.git")

    def assert_pushed(self, done):
        log = self.host("git", "-C", "origin.git", "log", "--format=%s")
        self.assertEqual(log, "second\nfirst\n")
        head = self.host("git", "-C", "origin.git", "rev-parse", "HEAD")
        self.assertEqual(done.stdout, head)

    def http_backend(self, request):
        body = request.body()
        if request.headers["Authorization"] != self.basic("user"):
            return request.reply(b"", 401, [("WWW-Authenticate", 'Basic realm="git"')])
        path, _, query = request.path.partition("?")
        env = self.env | {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
            "REMOTE_USER": "user",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
        }
        output = self.host("git", "http-backend", env=env, input=body, text=False)
        head, _, body = output.partition(b"\r\n\r\n")
        return request.reply(body, headers=email.message_from_bytes(head).items())

    def test_git_clones_and_pushes_over_https_with_a_brokered_token(self):
        self.serve_tls(self.http_backend)
        clone = 'git clone -q "https://user:$API_KEY@api.test/origin.git" clone'
        self.assert_pushed(self.shell([*BROKER, *self.trust], clone + CHANGE))
        for file in (self.workspace / "clone/.git").glob("config*"):
            self.assertNotIn(self.key, file.read_text())

    def serve_ssh(self):
        """Gives each connection to an sshd that is not root, and so changes no user."""
        self.replace(
            "/etc/passwd", "root:x:0:0::/:/bin/sh\ngit:x:1000:1000::/:/bin/sh\n"
        )
        config = self.root / "sshd_config"
        config.write_text(
            f"HostKey {self.root}/host\nAuthorizedKeysFile {self.root}/user.pub\n"
            "StrictModes no\nPasswordAuthentication no\nLogLevel ERROR\n"
            f"SetEnv PATH={self.env['PATH']}\n"
        )
        sshd = ["unshare", "--map-user=1000", "--map-group=1000", program("sshd")]
        listener = self.enterContext(socket.create_server((ADDRESS, 22)))

        def accept():
            while True:
                with listener.accept()[0] as client:
                    streams = {"stdin": client, "stdout": client, "env": self.env}
                    subprocess.run([*sshd, "-ief", config], check=False, **streams)

        threading.Thread(target=accept, daemon=True).start()

    def test_git_clones_and_pushes_over_ssh_with_a_granted_agent(self):
        for name in ("host", "user"):
            self.host("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
        self.serve_ssh()
        agent = self.env["SSH_AUTH_SOCK"] = os.fspath(self.root / "agent")
        self.background("ssh-agent", "-D", "-a", agent).stdout.readline()
        self.host("ssh-add", "user")
        known = self.workspace / "known_hosts"
        known.write_text("api.test " + (self.root / "host.pub").read_text())
        flags = ["--allow-private", "api.test:22", "--env", "SSH_AUTH_SOCK"]
        clone = f"""
            cat {self.root}/user 2> /dev/null && exit 1
            ssh -G api.test | grep -q '^proxycommand .* tunnel '
            export GIT_SSH_COMMAND='ssh -o UserKnownHostsFile={known}'
            git clone -q git@api.test:{self.root}/origin.git clone"""

        refused = self.shell(flags, clone, status=128)
        self.assertIn("Permission denied (publickey", refused.stderr)
        self.assert_pushed(self.shell([*flags, "--socket", agent], clone + CHANGE))

    def test_ssh_to_an_unlisted_port_names_the_flag(self):
        done = self.shell(["--allow-private", "api.test"], "ssh git@api.test", 255)
        self.assertRegex(done.stderr, r"fumehood: denied api.test:22: .* api.test:22")
