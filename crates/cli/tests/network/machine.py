"""The machine that a test sees: a home, a workspace, and host names of its own."""

import base64
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from servers import ADDRESS, Server

NAMES = ["api.test", "files.test", "admin.files.test", "unlisted.test"]
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
PATIENCE = 120
BROKER = ["--allow-private", "api.test", "--secret", "API_KEY@api.test"]


def program(name):
    found = os.environ.get(f"FUMEHOOD_TEST_{name.upper()}") or shutil.which(name)
    if not found:
        raise FileNotFoundError(f"this test needs {name}")
    return Path(found).resolve()


def sdk_python():
    return Path(os.environ["FUMEHOOD_TEST_SDKS"]).resolve() / "bin/python"


class Machine(unittest.TestCase):
    def setUp(self):
        interfaces = subprocess.check_output(
            ["ip", "link", "show", "up"], env={"PATH": PATH}
        )
        self.assertEqual(interfaces, b"", "start these tests with main.py")
        self.binary = Path(os.environ["FUMEHOOD_BINARY"]).resolve()
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.workspace, home = self.root / "workspace", self.root / "home"
        self.workspace.mkdir()
        home.mkdir()
        self.key = secrets.token_hex(24)
        self.env = {"PATH": PATH, "HOME": str(home), "API_KEY": self.key}

        if backend := os.environ.get("FUMEHOOD_TEST_BACKEND"):
            policy = home / ".config/fumehood/policy.toml"
            policy.parent.mkdir(parents=True)
            policy.write_text(f"version = 1\nbackend = '{backend}'\n")

        self.host("ip", "link", "set", "lo", "up")
        self.host("ip", "address", "add", f"{ADDRESS}/32", "dev", "lo")
        self.replace(
            "/etc/hosts", f"127.0.0.1 localhost\n{ADDRESS} {' '.join(NAMES)}\n"
        )
        self.replace("/etc/nsswitch.conf", "hosts: files\n")

    def replace(self, path, text):
        """Mounts over a file, in this test's mount namespace alone."""
        own = self.root / Path(path).name
        own.write_text(text)
        self.host("mount", "--bind", own, path)

    def host(self, *command, **options):
        options = {"cwd": self.root, "env": self.env, "text": True} | options
        done = subprocess.run(
            command, capture_output=True, timeout=PATIENCE, check=False, **options
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def background(self, *command, **options):
        options = {"cwd": self.workspace, "env": self.env, "text": True} | options
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self.enterContext(subprocess.Popen(command, **options))
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        self.addCleanup(process.kill)
        return process

    def fumehood(self, flags, *command, status=0):
        done = subprocess.run(
            [self.binary, "run", *flags, "--", *command],
            cwd=self.workspace,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def shell(self, flags, script, status=0):
        return self.fumehood(flags, "sh", "-ec", script, status=status)

    def with_sdks(self, flags, script, status=0):
        flags = [*flags, "--read", sdk_python().parent.parent]
        return self.fumehood(flags, sdk_python(), "-c", script, status=status)

    def serve(self, answer, port=80, address=ADDRESS, tls=None):
        server = self.enterContext(Server((address, port), answer, tls))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.shutdown)
        return server

    def make_certificates(self):
        """For every name. `self.trust` holds the flag for their CA."""
        new = [
            "openssl",
            "req",
            "-x509",
            "-nodes",
            "-days",
            "2",
            "-newkey",
            "ec",
            "-pkeyopt",
            "group:P-256",
        ]
        self.host(
            *new,
            *("-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"),
            *("-addext", "keyUsage=critical,keyCertSign"),
        )
        self.host(
            *new,
            *("-subj", "/CN=Test server", "-keyout", "tls.key", "-out", "tls.pem"),
            *("-CA", "ca.pem", "-CAkey", "ca.key"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{n}" for n in NAMES)),
        )
        self.trust = ["--extra-ca", self.root / "ca.pem"]

    def serve_tls(self, answer):
        self.make_certificates()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.root / "tls.pem", self.root / "tls.key")
        return self.serve(answer, 443, tls=context)

    def connect(self, port, address="127.0.0.1"):
        return self.enterContext(socket.create_connection((address, port), PATIENCE))

    def basic(self, user):
        return "Basic " + base64.b64encode(f"{user}:{self.key}".encode()).decode()
