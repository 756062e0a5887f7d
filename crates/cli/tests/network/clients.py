"""Real clients find the proxy and trust its CA with no set-up."""

import hashlib
import io
import json
import subprocess
import tarfile
import threading
import zipfile

from machine import BROKER, PATH, PATIENCE, Machine, program
from servers import hello, static

PYTHON = """
import os, sys, urllib.request
for url in sys.argv[1:]:
    headers = {"Authorization": "Bearer " + os.environ["API_KEY"]}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as reply:
        print(reply.read().decode(), end="")
"""
NODE = """
for (const url of process.argv.slice(1)) {
  const headers = { authorization: `Bearer ${process.env.API_KEY}` };
  process.stdout.write(await (await fetch(url, { headers })).text());
}
"""
JAVA = """
class Get {
  public static void main(String[] urls) throws Exception {
    for (String url : urls) {
      var connection = java.net.URI.create(url).toURL().openConnection();
      connection.setRequestProperty("Authorization", "Bearer " + System.getenv("API_KEY"));
      connection.getInputStream().transferTo(System.out);
    }
  }
}
"""


def wheel():
    files = {
        "demo.py": "print('installed')\n",
        "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
        "demo-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "demo-1.dist-info/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def package(directory, name, more=""):
    (directory / "src").mkdir(parents=True)
    (directory / "src/lib.rs").write_text(f"// {name}\n")
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    (directory / "Cargo.toml").write_text(manifest + more)


class Clients(Machine):
    def takes_every_path(self, *command, flags=()):
        """The command gets its arguments: brokered TLS, a tunnel and plain HTTP."""
        secure, plain = self.serve_tls(hello), self.serve(hello)
        flags = [*flags, *BROKER, *self.trust, "--allow-private", "files.test"]
        urls = ["https://api.test/", "https://files.test/", "http://files.test/"]
        done = self.fumehood(flags, *command, *urls)
        self.assertEqual(
            done.stdout, "hello from api.test\n" + "hello from files.test\n" * 2
        )
        brokered, tunnelled = secure.values("Authorization")
        self.assertEqual(brokered, f"Bearer {self.key}")
        self.assertNotIn(self.key, tunnelled)
        self.assertEqual(plain.values("Authorization"), [tunnelled])

    def test_curl_reaches_granted_hosts(self):
        script = 'curl -fsS -H "Authorization: Bearer $API_KEY" "$@"'
        self.takes_every_path("sh", "-c", script, "sh")

    def test_curl_reaches_granted_hosts_over_socks(self):
        script = """curl -fsS -x "socks5h://${ALL_PROXY#http://}" \
            -H "Authorization: Bearer $API_KEY" "$@" """
        self.takes_every_path("sh", "-c", script, "sh")

    def test_python_reaches_granted_hosts(self):
        self.takes_every_path("python3", "-c", PYTHON)

    def test_node_fetch_reaches_granted_hosts(self):
        node = program("node")
        flags = ["--read", node.parent.parent]
        self.takes_every_path(node, "--input-type=module", "-e", NODE, flags=flags)

    def test_the_jvm_reaches_granted_hosts(self):
        (self.workspace / "Get.java").write_text(JAVA)
        self.takes_every_path("java", "-XX:TieredStopAtLevel=1", "Get.java")

    def test_pip_installs_from_a_private_index(self):
        url = "https://files.test/demo-1-py3-none-any.whl"

        def index(request):
            if request.path.endswith(".whl"):
                return request.reply(wheel())
            page = f'<!DOCTYPE html><a href="{url}">demo</a>'.encode()
            return request.reply(page, headers=[("Content-Type", "text/html")])

        server = self.serve_tls(index)
        done = self.shell(
            [*BROKER, *self.trust, "--allow-private", "files.test"],
            """python3 -m pip install -q --disable-pip-version-check --target site \
                --index-url "https://user:$API_KEY@api.test/simple" demo
            python3 site/demo.py""",
        )
        self.assertEqual(done.stdout, "installed\n")
        self.assertEqual(server.values("Authorization"), [self.basic("user"), None])

    def test_cargo_fetches_from_a_private_registry(self):
        package(self.root / "demo", "demo")
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.add(self.root / "demo", "demo-1.0.0")
        crate = packed.getvalue()
        entry = {"name": "demo", "vers": "1.0.0", "deps": [], "features": {}}
        entry["cksum"] = hashlib.sha256(crate).hexdigest()
        config = {"dl": "https://api.test/crates", "auth-required": True}
        files = {
            "/config.json": json.dumps(config).encode(),
            "/de/mo/demo": json.dumps(entry).encode(),
            "/crates/demo/1.0.0/download": crate,
        }
        server = self.serve_tls(static(files))
        needs = '[dependencies]\ndemo = { version = "1", registry = "own" }\n'
        package(self.workspace, "user", needs)
        sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True)
        self.env["PATH"] = f"{sysroot.strip()}/bin:{PATH}"
        done = self.shell(
            [*BROKER, *self.trust, "--read", sysroot.strip()],
            """export CARGO_REGISTRIES_OWN_INDEX=sparse+https://api.test/
            export CARGO_REGISTRIES_OWN_CREDENTIAL_PROVIDER=cargo:token
            CARGO_REGISTRIES_OWN_TOKEN=$API_KEY cargo fetch
            cat "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/demo-1.0.0/src/lib.rs""",
        )
        self.assertEqual(done.stdout, "// demo\n")
        self.assertEqual(server.values("Authorization")[-2:], [self.key] * 2)

    def test_streamed_events_reach_the_user_as_they_are_sent(self):
        arrived = threading.Semaphore(0)

        def stream(request):
            request.close_connection = True
            request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
            for number in range(3):
                request.wfile.write(b"data: %d\n\n" % number)
                if not arrived.acquire(timeout=PATIENCE):
                    return

        self.serve_tls(stream)
        curl = ["curl", "-sN", "https://api.test/"]
        run = self.background(self.binary, "run", *BROKER, *self.trust, "--", *curl)
        for number in range(3):
            event = run.stdout.readline() + run.stdout.readline()
            self.assertEqual(event, f"data: {number}\n\n")
            arrived.release()
