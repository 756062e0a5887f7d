"""The server receives a brokered key, and nothing else does."""

import base64
import json

from machine import BROKER, Machine
from servers import hello

# What is seen goes to a file, because the output is redacted and would hide a leak.
LOOK_AROUND = """
    curl -fsSi -H "Authorization: Bearer $API_KEY" https://api.test/ | tee reply
    curl -fsSi -u "user:$API_KEY" https://api.test/ | tee -a reply
    printf %s "$API_KEY" > placeholder
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > processes 2> /dev/null || true
    find /.fumehood /etc /tmp /run /var /dev/shm "$HOME" -type f -size -2048k \
        ! -path "$PWD/*" -exec cat {} + > files 2> /dev/null || true
"""


def echo(request):
    sent = request.headers["Authorization"]
    scheme, token = sent.encode().split()
    # The broker sees through one layer of base64, which Basic credentials already have.
    recode = base64.b64decode if scheme == b"Basic" else base64.b64encode
    body = b"%s %s\n%s\n" % (scheme, token, recode(token))
    request.reply(body, headers=[("X-Echo", sent)])


class Keys(Machine):
    def test_a_canary_key_reaches_the_server_and_nothing_inside(self):
        server = self.serve_tls(echo)
        audit = self.root / "audit.jsonl"
        self.env["COPY"] = f"before {self.key} after"
        flags = [*BROKER, *self.trust, "--audit", audit]
        flags += ["--env", "COPY", "--env", "API_KEY", "--env", f"SET={self.key}"]
        done = self.fumehood(flags, "sh", "-ec", LOOK_AROUND, "argument", self.key)

        received = [f"Bearer {self.key}", self.basic("user")]
        self.assertEqual(server.values("Authorization"), received)
        seen = {file.name: file.read_bytes() for file in self.workspace.iterdir()}
        seen |= {"output": (done.stdout + done.stderr).encode()}
        seen |= {"audit": audit.read_bytes()}
        forms = [self.key.encode(), self.basic("user").split()[1].encode()]
        forms.append(base64.b64encode(self.key.encode()))
        for place, contents in seen.items():
            for form in forms:
                self.assertFalse(form in contents, f"the key is in {place}")

        # Each search did look where the key would have been.
        placeholder = seen["placeholder"]
        self.assertIn(b"Bearer " + placeholder, seen["reply"])
        self.assertIn(b"COPY=before " + placeholder, seen["processes"])
        self.assertIn(b"argument\0" + placeholder, seen["processes"])
        self.assertTrue(b"BEGIN CERTIFICATE" in seen["files"])
        self.assertIn(b'"key_used"', seen["audit"])

    def test_a_key_is_kept_from_plain_http_and_the_user_is_told(self):
        server = self.serve(hello)
        done = self.shell(BROKER, 'curl -sS -H "X-Api-Key: $API_KEY" http://api.test/')
        self.assertEqual(len(server.seen), 1)
        self.assertNotIn(self.key, str(server.seen[0][1]))
        self.assertIn("kept the key API_KEY from api.test:80", done.stderr)

    def test_a_key_is_kept_from_an_untrusted_server_and_the_user_is_told(self):
        server = self.serve_tls(hello)
        script = 'curl -fsk -H "X-Api-Key: $API_KEY" https://api.test/ || exit 9'
        done = self.shell(BROKER, script, status=9)
        self.assertEqual(server.seen, [])
        self.assertRegex(done.stderr, "fumehood: api.test:443: .*certificate")

    def test_a_placeholder_in_another_header_is_reported_with_the_fix(self):
        server = self.serve_tls(hello)
        script = (
            'curl -fsS -H "X-Token: $API_KEY" -H "Api-Key: $API_KEY" https://api.test/'
        )
        done = self.shell([*BROKER, *self.trust], script)
        fix = done.stderr.split(", add ")[1].split()[:2]
        self.assertEqual(fix, ["--secret-header", "API_KEY=x-token"])
        done = self.shell([*BROKER, *self.trust, *fix], script)
        self.assertNotIn("placeholder", done.stderr)
        self.assertEqual(
            [it == self.key for it in server.values("X-Token")], [False, True]
        )
        self.assertEqual(server.values("Api-Key"), [self.key] * 2)

    def test_a_key_works_for_a_loopback_port(self):
        server = self.serve(hello, 8080, "127.0.0.1")
        flags = ["--allow", "127.0.0.1:8080", "--secret", "API_KEY@127.0.0.1:8080"]
        self.shell(flags, 'curl -fsS -H "X-Api-Key: $API_KEY" http://127.0.0.1:8080/')
        self.assertEqual(server.values("X-Api-Key"), [self.key])

    def test_a_private_key_beside_an_extra_ca_stays_outside(self):
        self.serve_tls(hello)
        key, ca = [(self.root / n).read_text() for n in ("ca.key", "ca.pem")]
        (self.root / "both.pem").write_text(key + ca)
        flags = [*BROKER, "--extra-ca", self.root / "both.pem"]
        self.shell(flags, 'cp "$SSL_CERT_FILE" bundle')
        bundle = (self.workspace / "bundle").read_text()
        self.assertTrue(ca in bundle)
        self.assertFalse("PRIVATE KEY" in bundle)

    def test_the_audit_log_records_the_network_and_is_out_of_reach(self):
        self.serve_tls(hello)
        self.shell(
            [*BROKER, *self.trust, "--audit", "audit.jsonl", "--quiet"],
            """curl -fs -H "X-Api-Key: $API_KEY" "https://api.test/?private-query"
            curl -s https://unlisted.test/ || true
            (echo forged >> audit.jsonl) || rm audit.jsonl || true""",
        )
        text = (self.workspace / "audit.jsonl").read_text()
        events = [json.loads(line) for line in text.splitlines()]
        quoting = [event["event"] for event in events if "private-query" in str(event)]
        self.assertEqual(quoting, ["command"])
        self.assertEqual(
            [
                (event["event"], event["target"])
                for event in events
                if "target" in event
            ],
            [
                ("allowed", "api.test:443"),
                ("key_used", "api.test:443"),
                ("denied", "unlisted.test:443"),
            ],
        )
        self.assertEqual({event["version"] for event in events}, {1})
