"""The user's own git config applies inside."""

from user import User

TOKEN = "ghp_" + "".join(
    "aB3xK9mQ2rT7vW1yZ5nC8dF4gH6jL0pS"[n * 7 % 32] for n in range(36)
)
COMMIT = "git commit -q --allow-empty -m one"


class Git(User):
    def test_lfs_files_are_committed_as_pointers(self):
        self.use_tools()
        self.outside("git lfs install --skip-repo")
        self.save(".config/git/attributes", "*.big filter=lfs -text\n")
        self.project(".gitattributes", "*.bin filter=lfs -text\n")
        # A hidden file gives the repository attributes of the sandbox's own.
        self.project(".env", "KEY=1\n")
        for name in ["a.bin", "b.big"]:
            self.project(name, "x" * 200_000)
        script = "git add a.bin b.big; git cat-file -s :a.bin; git cat-file -s :b.big"
        for backend in ["native", "landlock"]:
            done = self.inside(f"rm -f .git/index; {script}", "--backend", backend)
            self.assertEqual(done.stdout, "131\n131\n")

    def test_global_hooks_aliases_and_conditional_includes_apply(self):
        self.git_config(f"""
            [core]
            hooksPath = ~/hooks
            [alias]
            last = log -1 --format='%ae %an %s'
            [includeIf "hasconfig:remote.*.url:https://files.test/**"]
            path = work.inc
            [includeIf "onbranch:main"]
            path = main.inc
            [url "https://{TOKEN}@files.test/"]
            insteadOf = corp:
            [http]
            extraHeader = Authorization: Bearer {self.key}
            [unheard]
            of = {self.key}
        """)
        self.save("work.inc", "[user]\nemail = ada@corp.test\n")
        self.save("main.inc", "[user]\nname = Ada L\n")
        self.save("dotfiles/tag", '#!/bin/sh\necho hooked > "$1"\n', 0o755)
        self.save("hooks/post-commit", f"#!/bin/sh\ntouch leaked # {TOKEN}\n", 0o755)
        (self.home / "hooks/commit-msg").symlink_to("../dotfiles/tag")
        self.outside("git remote add origin https://files.test/r")
        done = self.inside(f"{COMMIT}; git last; git ls-remote --get-url corp:r")
        self.assertEqual(
            done.stdout, "ada@corp.test Ada L hooked\nhttps://files.test/r\n"
        )
        self.assertIn("git's config (unheard.of)", done.stderr)
        self.assertIn('"~/hooks/post-commit" (it may hold a key)', done.stderr)
        seen = self.everything_inside()
        self.assertIn("hooked", seen)
        self.assertTrue(TOKEN not in seen and self.key not in seen)
        self.inside(f"{COMMIT}; test -e leaked", "--read", "~/hooks/post-commit")

    def test_a_commit_is_signed_through_a_granted_ssh_agent_or_fails(self):
        self.git_config("""
            [user]
            signingKey = ~/.ssh/id_ed25519
            [gpg]
            format = ssh
            [commit]
            gpgSign = true
        """)
        socket = self.root / "agent"
        self.background("ssh-agent", "-D", "-a", socket).stdout.readline()
        self.env["SSH_AUTH_SOCK"] = str(socket)
        self.outside(
            "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519"
        )
        self.outside("ssh-add ~/.ssh/id_ed25519")
        self.signs_only_with(socket, "BEGIN SSH SIGNATURE")
        self.assertNotIn("PRIVATE KEY", self.everything_inside("--socket", socket))

    def test_a_commit_is_signed_through_a_granted_gpg_agent_or_fails(self):
        self.git_config("[commit]\ngpgSign = true\n")
        self.save(".gnupg/gpg.conf", "").parent.chmod(0o700)
        socket = self.home / ".gnupg/S.gpg-agent"
        self.host(
            "gpg",
            "--batch",
            "--passphrase",
            "",
            "--quick-gen-key",
            "Ada <ada@example.com>",
            "ed25519",
        )
        self.addCleanup(self.host, "gpgconf", "--kill", "gpg-agent")
        self.signs_only_with(socket, "BEGIN PGP SIGNATURE")
        self.outside("git verify-commit HEAD")

    def signs_only_with(self, socket, signature):
        self.assertIn(
            "to sign, grant the socket", self.inside(COMMIT, status=128).stderr
        )
        self.outside("! git rev-parse -q --verify HEAD")
        self.inside(COMMIT, "--socket", socket)
        self.assertIn(signature, self.outside("git cat-file commit HEAD").stdout)
