"""No write vanishes, and a command that cannot start says why."""

import re
import shutil
import tempfile
from pathlib import Path

from user import User


class Writes(User):
    def test_a_write_beside_the_project_fails(self):
        notes = self.project("notes.txt", "a day's work")
        self.outside("git commit -q --allow-empty -m one")
        for backend in ["native", "landlock"]:
            for script in ["mv notes.txt ../", "git worktree add ../w"]:
                done = self.inside(script, "--backend", backend, status=None)
                self.assertNotEqual(done.returncode, 0)
                self.assertRegex(done.stderr, "Read-only file|Permission denied")
        self.assertEqual(notes.read_text(), "a day's work")
        self.types("explain", "write", "../notes.txt", status=1)
        self.inside("mv notes.txt ../", "--write", "..")
        self.assertEqual((self.home / "code/notes.txt").read_text(), "a day's work")

    def test_a_move_beside_a_project_in_the_home_or_in_tmp_fails(self):
        with tempfile.TemporaryDirectory(dir="/tmp") as in_tmp:
            for project in [Path(in_tmp), self.home / "project"]:
                notes = self.save(project / "notes.txt", "a day's work")
                for backend in ["native", "landlock"]:
                    flags = ["--backend", backend]
                    done = self.inside("mv notes.txt ..", *flags, cwd=project, status=1)
                    self.assertIn("would be lost", done.stderr)
                    move = "import shutil; shutil.move('notes.txt', '../moved')"
                    self.inside(f'python3 -c "{move}"', *flags, cwd=project, status=1)
                    self.assertEqual(notes.read_text(), "a day's work")
                    commit = "git init -q; git commit -q --allow-empty -m one"
                    self.outside(commit, cwd=project)
                    if project.parent == Path("/tmp") or backend == "native":
                        for script in ["mkdir ../bak", "git worktree add ../bak"]:
                            done = self.inside(script, *flags, cwd=project, status=None)
                            self.assertNotEqual(done.returncode, 0)
                            self.assertIn("would be lost", done.stderr)
                        self.outside("git branch -D bak", cwd=project)

    def test_a_file_that_is_moved_to_tmp_is_kept(self):
        for backend in ["native", "landlock"]:
            self.project("notes.txt", "a day's work")
            flags = ["--quiet", "--backend", backend]
            there_and_back = "t=$(mktemp -d); mv notes.txt $t; mv $t/notes.txt ."
            self.assertEqual(self.inside(there_and_back, *flags).stderr, "")
            said = self.inside("mv notes.txt $(mktemp -d)", *flags).stderr
            name, kept = re.search(r'find "(.*)" in "(.*)"', said).groups()
            self.assertEqual(Path(kept, name).read_text(), "a day's work")

    def test_files_left_in_the_private_home_are_kept_and_never_return(self):
        self.save("data/granted", "the user's own")
        script = (
            "mkdir -p ~/out/a; mv notes.txt ~/out/a; mkfifo ~/pipe; touch ~/.history"
        )
        for backend in ["native", "landlock"]:
            self.project("notes.txt", "a day's work")
            flags = ["--quiet", "--backend", backend, "--read", "~/data"]
            said = self.inside(script, *flags).stderr
            kept = Path(re.search(r'"~/out" went .* in "(.*)"', said)[1])
            files = [path for path in kept.rglob("*") if not path.is_dir()]
            self.assertEqual(files, [kept / "out/a/notes.txt"])
            self.assertEqual(files[0].read_text(), "a day's work")
        self.inside(
            f"cat ~/data/granted; ! test -e ~/out; ! cat {files[0]}", "--read", "~"
        )
        self.assertEqual(self.inside("true").stderr, "")
        self.assertEqual(self.inside("true", "--env", "HOME=/etc").stderr, "")

    def test_dotfiles_symlinks_and_empty_directories_are_kept_too(self):
        self.save(".npmrc", "save-exact=true\n")
        script = """
            mkdir -p ~/.local/bin ~/empty ~/.cache; echo tool > ~/.local/bin/tool
            mkdir ~/.claude; echo notes > ~/.claude/notes
            echo alias >> ~/.bashrc; ln -s nowhere ~/dangling; touch ~/.cache/file
        """
        for backend in ["native", "landlock"]:
            said = self.inside(script, "--backend", backend).stderr
            kept = Path(re.search(r'"~/.bashrc", .* in "(.*)"', said)[1])
            names = sorted(path.name for path in kept.iterdir())
            self.assertEqual(
                names, [".bashrc", ".claude", ".local", "dangling", "empty"]
            )
            self.assertEqual((kept / ".local/bin/tool").read_text(), "tool\n")
            self.assertEqual((kept / "dangling").readlink(), Path("nowhere"))

    def test_a_home_that_cannot_be_rescued_fails_the_run(self):
        script = "cd; touch a b c; chmod 0 b; mkdir d e; touch d/f e/f; chmod 0 d"
        said = self.inside(script, status=125).stderr
        self.assertRegex(said, '"b": Permission denied.*"d": Permission denied')
        kept = Path(re.search(r'others are in "([^"]*)"', said)[1])
        self.assertEqual(sorted(it.name for it in kept.iterdir()), ["a", "c", "e"])
        shutil.rmtree(self.home / ".local/state")
        self.save(".local/state", "not a directory")
        self.inside("true")
        self.assertIn("are lost", self.inside("touch ~/notes", status=125).stderr)

    def test_a_command_that_is_not_found_gets_the_advice_that_fits(self):
        self.save("opt/bin/runner", "#!/bin/sh\necho ran\n", 0o755)
        self.project("tool", f"#!{self.home}/opt/bin/runner -x\n", 0o755)
        self.project("windows", "#!/bin/sh\r\n", 0o755)
        for command, advice in [
            (["ls | wc"], "sh -c"),
            (["FOO=1", "env"], "--env FOO=VALUE"),
            (["./tool"], f'interpreter "{self.home}/opt/bin/runner"'),
            (["./tool"], f'--read "{self.home}/opt"'),
            (["./windows"], "LF line endings"),
            (["absent"], "--read"),
        ]:
            self.assertIn(advice, self.types("run", *command, status=127).stderr)
        done = self.types("run", "--read", "~/opt", "./tool")
        self.assertEqual(done.stdout, "ran\n")

    def test_a_denial_with_no_host_rule_names_the_flag(self):
        done = self.types("run", "curl", "-sS", "https://unlisted.test", status=56)
        self.assertIn("--allow unlisted.test", done.stderr)
        self.assertEqual(self.types("run", "java", "--version").stderr, "")
