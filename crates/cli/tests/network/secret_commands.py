"""--secret-command, and what keeps the sandbox from steering it."""

import secrets

from machine import BROKER, PATH, Machine
from servers import hello

# The server writes each key into the workspace, as a careless tool on the host might.
EXPIRING = """
    printf %s "$API_KEY" > placeholder
    for round in 1 2 3; do
        curl -fsS -H "Authorization: Bearer $API_KEY" -d "body $round" https://api.test/ >> replies
    done
    cat leaked
"""


class SecretCommands(Machine):
    def script(self, path, text, interpreter="/bin/sh"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{interpreter}\n{text}\n")
        path.chmod(0o755)
        return path

    def run_with(self, command, *flags, status=0):
        flags = [*BROKER, *flags, "--secret-command", f"API_KEY={command}"]
        return self.fumehood(flags, "true", status=status)

    def test_a_key_that_expires_is_replaced_with_no_failed_request(self):
        keys, bodies, saved = [self.key], [], self.root / "token"
        saved.write_text(f"\ufeff{self.key}\r\n")

        def once_for_each_key(request):
            body = request.body()
            if request.headers["Authorization"] != f"Bearer {keys[-1]}":
                return request.reply(b"expired", 401)
            bodies.append(body)
            used = " ".join(keys) + "\n"
            (self.workspace / "leaked").write_text(used)
            keys.append(secrets.token_hex(24))
            saved.write_text(keys[-1])
            return request.reply(used.encode())

        self.serve_tls(once_for_each_key)
        del self.env["API_KEY"]
        audit = self.root / "audit.jsonl"
        flags = [*BROKER, *self.trust, "--audit", audit]
        done = self.shell(
            [*flags, "--secret-command", f"API_KEY=cat {saved}"], EXPIRING
        )

        self.assertEqual(bodies, [b"body 1", b"body 2", b"body 3"])
        placeholder = (self.workspace / "placeholder").read_text()
        replies = (self.workspace / "replies").read_text()
        self.assertEqual(replies.split(), [placeholder] * 6)
        self.assertEqual(done.stdout.split(), ["[REDACTED:API_KEY]"] * 3)
        self.assertEqual(audit.read_text().count('"key_refreshed"'), 2)
        self.assertNotIn("refreshed", done.stderr)

    def test_a_secret_command_that_the_sandbox_could_change_is_refused(self):
        ran = self.root / "ran"
        text = f"touch {ran}; echo {self.key}"
        outside = self.script(self.root / "bin/outside", text)
        inside = self.script(self.workspace / "bin/inside", text)
        (self.root / "to-inside").symlink_to(inside)
        (self.workspace / "to-outside").symlink_to(outside)
        (self.root / "by-way-of-inside").symlink_to(self.workspace / "to-outside")
        (self.workspace / "shell").symlink_to("/bin/sh")
        borrowed = self.script(self.root / "borrowed", text, self.workspace / "shell")
        self.env["PATH"] = f"{inside.parent}:bin:{PATH}"
        for command, flags, cause in [
            (inside, [], "the sandbox can write"),
            (self.root / "to-inside", [], "the sandbox can write"),
            (self.root / "by-way-of-inside", [], "the sandbox can write"),
            (outside, ["--write", outside.parent], "the sandbox can write"),
            (borrowed, [], "interpreter"),
            (f"sh {inside}", [], "argument 1"),
            (f"sh -c 'true;{inside}'", [], "argument 2"),
            (f"awk -f{inside}", [], "argument 1"),
            (f"awk -f../../..{inside}", [], "argument 1"),
            (f"sh ../../..{inside}", [], "argument 1"),
            (f"{outside} --config={self.workspace}/not-yet", [], "argument 1"),
            (f"{outside} ~/../workspace/file", [], "argument 1"),
            ("inside", [], "not on PATH"),
            ("bin/inside", [], "relative path"),
        ]:
            self.assertIn(cause, self.run_with(command, *flags, status=125).stderr)
            self.assertFalse(ran.exists(), command)
        self.run_with(outside)
        self.assertTrue(ran.exists())

    def test_a_secret_command_runs_in_an_empty_directory_with_no_writable_path(self):
        seen = self.root / "seen"
        text = f"(ls -A; echo end; env) > {seen}; echo {self.key}"
        self.env["PATH"] = f"{self.workspace}/bin:.:{PATH}"
        self.env |= {"PYTHONPATH": str(self.workspace), "PWD": str(self.workspace)}
        self.env["PERL5OPT"] = f"-I{self.workspace} -MToken"
        self.env["PROFILE"] = "https://kept.test:1/"
        self.run_with(self.script(self.root / "bin/token", text))
        lines = seen.read_text().splitlines()
        self.assertEqual(lines[0], "end")
        self.assertLessEqual({f"PATH={PATH}", "PROFILE=https://kept.test:1/"}, {*lines})
        self.assertNotIn(str(self.workspace), seen.read_text())

    def test_a_secret_command_that_fails_stops_the_run_with_its_cause(self):
        for command, cause in [
            ("sh -c 'echo log in first >&2; exit 3'", "log in first"),
            ("true", "under 8 bytes"),
            (f"printf '{self.key}\\nand more'", "line break"),
            ("sh -c 'unclosed", "unclosed quote"),
            ("", "it is empty"),
        ]:
            done = self.run_with(command, status=125)
            self.assertIn(cause, done.stderr)
            self.assertNotIn(self.key, done.stderr)

    def test_a_policy_file_can_name_a_secrets_command_and_headers(self):
        server = self.serve_tls(hello)
        policy = self.root / "policy.toml"
        policy.write_text(
            'version = 1\nnetwork.allow_private = ["api.test"]\n[secrets.TOKEN]\n'
            f'hosts = ["api.test"]\nheaders = ["x-token"]\ncommand = "echo {self.key}"\n'
        )
        script = 'curl -fsS -H "X-Token: $TOKEN" https://api.test/'
        self.shell(["--policy", policy, *self.trust], script)
        self.assertEqual(server.values("X-Token"), [self.key])
