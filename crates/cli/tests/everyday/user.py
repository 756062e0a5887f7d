"""An ordinary user with a project under the home, on a machine whose /etc is the test's."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from machine import PATH, PATIENCE, Machine

AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
COPIED = "alternatives hosts java* ld.so.cache nsswitch.conf os-release maven/logging maven/m2.conf ssl/openssl.cnf"
GITCONFIG = """
    [user]
    name = Ada
    email = ada@example.com
    [init]
    defaultBranch = main
"""


def tools():
    return Path(os.environ["FUMEHOOD_TEST_TOOLS"]).resolve()


class User(Machine):
    SUFFIX = ""
    FLAGS = ()

    def setUp(self):
        super().setUp()
        self.home = self.root / "home"
        self.workspace = self.home / "code/project"
        self.env = {"PATH": PATH, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.host(
            "sh", "-ec", f"cd /etc; cp -a --parents {COPIED} $0", self.directory("etc")
        )
        self.host("mount", "--bind", self.root / "etc", "/etc")
        self.save("/etc/passwd", f"ada:x:1000:1000::{self.home}:/bin/sh\n")
        self.save("/etc/group", "ada:x:1000:\n")
        self.move_in()

    def move_in(self):
        shutil.rmtree(self.home)
        self.workspace.mkdir(parents=True)
        self.save(".gitconfig", GITCONFIG)
        self.outside("git init -q")

    def directory(self, name):
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name

    def save(self, name, text, mode=0o644):
        """Writes a file, from the home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), newline="")
        path.chmod(mode)
        return path

    def project(self, name, text, mode=0o644):
        return self.save(self.workspace / name, text, mode)

    def git_config(self, text):
        self.save(".gitconfig", textwrap.dedent(GITCONFIG) + textwrap.dedent(text))

    def use_tools(self):
        self.env["PATH"] = f"{tools()}/bin:{self.env['PATH']}"

    def use_rust(self):
        sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True)
        self.env["PATH"] = f"{sysroot.strip()}/bin:{self.env['PATH']}"

    def as_user(self, command, status=0, env=None, cwd=None):
        done = subprocess.run(
            [*AS_USER, *command],
            cwd=cwd or self.workspace,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def outside(self, script, **options):
        return self.as_user(["sh", "-ec", script], **options)

    def types(self, *arguments, **options):
        return self.as_user([self.binary, *arguments], **options)

    def inside(self, script, *flags, **options):
        flags = [*self.FLAGS, *flags]
        return self.types("run", *flags, "--", "sh", "-ec", script, **options)

    def same(self, script, *flags):
        """What a script prints, which must be the same inside as outside."""
        printed = self.inside(script, *flags).stdout
        self.assertEqual(printed, self.outside(script).stdout)
        return printed

    def everything_inside(self, *flags):
        """The variables and small files that commands can read, past the output's redactor."""
        places = '"$HOME/" /etc /.fumehood/git'
        find = (
            f"find -L {places} -name .git -prune -o -type f -size -64k -exec cat {{}} +"
        )
        self.inside(f"{{ env; {find} || true; }} > .git/seen 2>&1", *flags)
        return (self.workspace / ".git/seen").read_text(errors="replace")
