"""Profiles, saved policies, optional rules, dotenv files and remapped ports."""

import urllib.request

from servers import hello
from user import AS_USER, User

CONFIG = ".config/fumehood"


class Policies(User):
    def test_profiles_add_to_the_default_policy_in_order(self):
        self.save(
            f"{CONFIG}/policy.toml", "version = 1\nenv.set = { A = 'base', B = 'base' }"
        )
        self.save(
            f"{CONFIG}/profiles/one.toml",
            "\ufeffversion = 1\r\nenv.set.B = 'one'\r\nfiles.read = ['~/1']",
        )
        self.save(
            f"{CONFIG}/profiles/two.toml",
            "version = 1\nenv.set.B = 'two'\nfiles.read = ['~/2']",
        )
        self.save("1", "1")
        self.save("2", "2")
        done = self.inside(
            "echo $A $B; cat ~/1 ~/2", "--profile", "one", "--profile", "two"
        )
        self.assertEqual(done.stdout, "base two\n12")
        for name, said in [
            ("three", '["one", "two"]'),
            ("../policy", "--policy takes a path"),
        ]:
            self.assertIn(
                said, self.inside("true", "--profile", name, status=125).stderr
            )
        self.inside(
            f"touch ~/new; ! touch ~/{CONFIG}/profiles/new.toml", "--write", "~"
        )

    def test_a_saved_policy_reaches_only_its_projects_everyday_runs(self):
        self.save("data", "granted")
        self.types("allow", "--save", "api.test")
        (saved,) = (self.home / CONFIG / "projects").iterdir()
        saved.write_text(saved.read_text() + "# mine\n")
        self.types("allow", "--save", "api.test", "--read", self.home / "data")
        self.assertEqual(
            (saved.read_text().count("api.test"), saved.read_text().count("# mine")),
            (1, 1),
        )
        self.types("allow", "--save", "--read", "absent", status=125)
        self.inside("cat ~/data", cwd=self.project("src/file", "").parent)
        self.types("explain", "connect", "api.test")

        self.inside("! cat ~/data", cwd=self.save("other/project/file", "").parent)
        self.inside("! cat ~/data", "--policy", self.save("own.toml", "version = 1"))
        self.inside("! cat ~/data", "--preset", "system")
        self.inside(f"! echo >> {saved}", "--write", "~")
        # An agent that reports, as its version, whether it can read the file.
        agent = self.save(
            "agent/claude", f"#!/bin/sh\ncat {self.home}/data >&2; exit 1", 0o755
        )
        ask = [
            "agent",
            "claude",
            "--program",
            agent,
            "--base-url",
            "http://127.0.0.1:9",
            "hi",
        ]
        for tools, sees in [("all", True), ("read-only", False)]:
            done = self.types(
                *ask, "--tools", tools, env={"ANTHROPIC_API_KEY": self.key}, status=125
            )
            self.assertEqual('"granted"' in done.stderr, sees, done.stderr)

    def test_a_command_that_can_write_the_home_cannot_save_a_policy(self):
        plant = f"""
            mkdir -p ~/{CONFIG}/profiles
            echo 'version = 1' > ~/{CONFIG}/profiles/planted.toml
        """
        self.inside(plant, "--write", "~", status=None)
        said = self.inside("true", "--profile", "planted", status=125).stderr
        self.assertIn("there is no profile", said)

    def test_optional_rules_apply_where_they_can_and_stop_no_run(self):
        self.save(
            f"{CONFIG}/policy.toml",
            """
            version = 1
            network.allow = ["api.test"]
            secrets.API_KEY.hosts = ["api.test"]
            [optional]
            read = ["~/data", "~/absent"]
            write = ["~/absent"]
            sockets = ["~/absent"]
            env_files = [".env"]
            publish = [3000]
            secrets = ["API_KEY"]
        """,
        )
        self.save("data", "granted")
        done = self.inside('cat ~/data; test -z "$API_KEY"')
        self.assertEqual((done.stdout, done.stderr), ("granted", ""))
        self.types("explain", "read", self.home / "data")
        self.serve(hello, 3000, "127.0.0.1")
        done = self.inside('test -n "$API_KEY"', env={"API_KEY": self.key})
        self.assertIn("port 3000 is not free", done.stderr)

    def test_a_dotenv_file_sets_settings_brokers_named_secrets_and_leaves_out_the_rest(
        self,
    ):
        server = self.serve(hello, 8000, "127.0.0.1")
        other = self.key[::-1]
        text = f"""
            export MODE=test # a comment
            URL="http://127.0.0.1:8000/${{MODE}}"
            API_KEY={self.key}
            DATABASE_URL=postgres://app:{other}@db/app
            SESSION_SECRET={other}
            DERIVED=${{SESSION_SECRET}}
        """
        flags = [
            "--env-file",
            ".env",
            "--allow",
            "127.0.0.1:8000",
            "--secret",
            "API_KEY@127.0.0.1:8000",
        ]
        for saved in [text, text.replace("\n", "\r\n")]:
            self.project(".env", saved)
            done = self.inside('curl -sS -H "X-Api-Key: $API_KEY" $URL', *flags)
            self.assertEqual(
                (server.seen[-1][0], server.values("X-Api-Key")[-1]),
                ("/test", self.key),
            )
            self.assertIn("DATABASE_URL, DERIVED, SESSION_SECRET", done.stderr)
        seen = self.everything_inside(*flags)
        self.assertTrue(self.key not in seen and other not in seen)
        done = self.inside("echo $SESSION_SECRET", *flags, "--env", "SESSION_SECRET")
        self.assertEqual(done.stdout, other + "\n")

    def test_a_dotenv_file_follows_no_symlink_out_and_sets_nothing_on_the_host(self):
        self.project(".env.local", "MODE=planted\nhttps_proxy=not a proxy\n")
        self.save("private", "MODE=private\n")
        self.outside("ln -s .env.local .env; ln -s ~/private .env.out")
        command = 'API_KEY=sh -c "test -z $MODE && echo long-enough"'
        flags = [
            "--allow",
            "api.test",
            "--secret",
            "API_KEY@api.test",
            "--secret-command",
            command,
        ]
        self.assertEqual(
            self.inside("echo $MODE", "--env-file", ".env", *flags).stdout, "planted\n"
        )
        self.assertIn(
            "is a symlink",
            self.inside("true", "--env-file", ".env.out", status=125).stderr,
        )
        self.assertEqual(
            self.inside("echo $MODE", "--env-file", "~/private").stdout, "private\n"
        )

    def test_a_port_is_published_under_another_number(self):
        self.serve(hello, 3000, "127.0.0.1")
        self.project("page", "from inside")
        serve = ["python3", "-u", "-m", "http.server", "-b", "127.0.0.1", "3000"]
        run = self.background(
            *AS_USER, self.binary, "run", "--publish", "8080:3000", *serve
        )
        run.stdout.readline()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            "http://127.0.0.1:8080/page"
        ) as page:
            self.assertEqual(page.read(), b"from inside")
        shown = self.types(
            "policy", "show", "--publish", "8080:3000", "--publish", "1"
        ).stdout
        self.assertIn('publish = ["8080:3000", 1]', shown)
