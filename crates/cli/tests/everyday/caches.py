"""Each project's caches are kept between runs, and reach nobody else."""

import shutil
import zipfile
from pathlib import Path

from user import User

FILES = "~/.m2/repository/lib.jar ~/.cache/go-build/entry"
POISON = f"mkdir -p ~/.cache/go-build; echo poison | tee {FILES}"
READ = f"cat {FILES} 2>/dev/null || true"


class Caches(User):
    def setUp(self):
        super().setUp()
        self.save(".m2/repository/lib.jar", "download\n")
        self.save(".cache/go-build/entry", "the host's build\n")
        self.other = self.save("code/other/file", "").parent

    def test_a_second_go_build_compiles_nothing(self):
        self.use_tools()
        self.project("go.mod", "module a\ngo 1.21\n")
        self.project(
            "a.go", 'package a\nimport "unicode/utf8"\nvar A = utf8.RuneLen(1)\n'
        )
        for backend in ["native", "landlock"]:
            self.types("cache", "clear")
            build = ["go build -v . 2>&1", "--backend", backend]
            self.assertEqual(self.inside(*build).stdout, "unicode/utf8\na\n")
            self.assertEqual(self.inside(*build).stdout, "")
            self.assertEqual(self.inside(*build, "--fresh").stdout, "unicode/utf8\na\n")

    def test_caches_that_variables_name_can_be_used(self):
        self.save("rust/registry/cache/index/a.crate", "download\n")
        self.save("rust/config.toml", 'alias.which = "version"\n')
        self.save("rust/credentials.toml", f'registry.token = "{self.key}"\n')
        self.env |= {
            "CARGO_HOME": f"{self.home}/rust",
            "GOPATH": f"{self.home}/go",
            "GOMODCACHE": f"{self.home}/modules",
        }
        script = f"""
            cat $CARGO_HOME/registry/cache/*/a.crate; grep -o which $CARGO_HOME/config.toml
            ! grep {self.key[:12]} $CARGO_HOME/credentials.toml
            for cache in $CARGO_HOME/registry/src $GOPATH/pkg/sumdb $GOMODCACHE; do
                mkdir -p $cache; echo >> $cache/runs; wc -l < $cache/runs
            done
        """
        for backend in ["native", "landlock"]:
            self.types("cache", "clear")
            for flags, runs in [([], 1), ([], 2), (["--fresh"], 1)]:
                done = self.inside(script, "--backend", backend, *flags)
                expected = "download\nwhich\n" + 3 * f"{runs}\n"
                self.assertEqual(done.stdout, expected, (backend, flags))
                self.assertEqual(done.stderr, "", (backend, flags))
            done = self.inside("true", "--backend", backend, "--fresh")
            self.assertEqual(done.stderr, "")
        self.outside("! find ~/rust ~/go ~/modules -name runs | grep .")

    def test_go_works_with_each_kind_of_gopath(self):
        self.use_tools()
        (self.root / "linked").symlink_to(self.home)
        self.env |= {"GOPROXY": f"file://{self.workspace}/proxy", "GONOSUMDB": "*"}
        self.project("go.mod", "module app\ngo 1.21\nrequire a.test/lib v1.0.0\n")
        self.project("a.go", 'package main\nimport _ "a.test/lib"\nfunc main() {}\n')
        module = self.project("proxy/a.test/lib/@v/v1.0.0.mod", "module a.test/lib\n")
        with zipfile.ZipFile(module.with_suffix(".zip"), "w") as archive:
            archive.writestr("a.test/lib@v1.0.0/lib.go", "package lib\n")
        self.outside("GOMODCACHE=~/first go mod tidy")
        for path in ["{0}/linked/go", "{1}/one:{1}/two", "{1}/code", "{0}/elsewhere"]:
            self.env["GOPATH"] = path.format(self.root, self.home)
            for backend in ["native", "landlock"]:
                self.types("cache", "clear")
                flags = ["--backend", backend, "--allow", "a.test"]
                done = self.inside("go list -deps . | grep lib", *flags)
                said = done.stderr.replace("go: downloading a.test/lib v1.0.0\n", "")
                self.assertEqual((done.stdout, said), ("a.test/lib\n", ""), path)

    def test_a_project_in_gopath_keeps_its_import_path(self):
        self.use_tools()
        for path in [self.home / "go", self.home / "code/go", self.root / "go"]:
            self.workspace = self.save(path / "src/a.test/app/a.go", "package a").parent
            self.env |= {"GOPATH": str(path)}
            for backend in ["native", "landlock"]:
                listed = self.same("GO111MODULE=off go list .", "--backend", backend)
                self.assertEqual(listed, "a.test/app\n")

    def test_what_is_installed_in_a_tools_home_is_kept_rescued_or_refused(self):
        self.host("mount", "--bind", self.directory("mnt"), "/mnt")
        rescued = "find ~/.local/state/fumehood/rescued -type f -delete -printf %f"
        for variable in ["CARGO_HOME", "GOPATH"]:
            install = f"mkdir -p ${variable}/bin; echo built > ${variable}/bin/tool"
            for backend in ["native", "landlock"]:
                env = {variable: "/mnt"}
                done = self.inside(install, "--backend", backend, env=env, status=None)
                if (variable, backend) == ("GOPATH", "native"):
                    self.assertIn("Read-only", done.stderr)
                else:
                    self.assertIn("mnt/bin/tool", done.stderr)
                    self.assertEqual(self.outside(rescued).stdout, "tool")
                env = {variable: f"{self.home}/{backend}-{variable}"}
                kept = ["--backend", backend, "--home", "~/kept"]
                self.inside(install, *kept, env=env)
                done = self.inside(f"cat ${variable}/bin/tool", *kept, env=env)
                self.assertEqual(done.stdout, "built\n")

    def test_cargos_settings_are_carried_from_a_home_in_usr(self):
        self.host("mount", "--bind", self.directory("local"), "/usr/local")
        self.save("/usr/local/cargo/config.toml", 'alias.which = "version"\n')
        self.save("/usr/local/cargo/credentials.toml", f'registry.token = "{self.key}"')
        self.env["CARGO_HOME"] = "/usr/local/cargo"
        script = (
            f"cd $CARGO_HOME; grep -o which config.toml; ! grep -rs {self.key[:12]}"
        )
        for backend in ["native", "landlock"]:
            for flags in [[], ["--read", "/usr/local"]]:
                done = self.inside(script, "--backend", backend, *flags)
                self.assertEqual((done.stdout, done.stderr), ("which\n", ""))

    def test_a_tools_home_in_the_project_is_the_projects(self):
        self.host("mount", "--bind", self.directory("mnt"), "/mnt")
        self.workspace = Path("/mnt")
        self.project("rust/config.toml", 'alias.which = "version"\n')
        self.project("rust/credentials.toml", f'registry.token = "{self.key}"')
        self.project("gradle/init.gradle", "println 1\n")
        self.env |= {"CARGO_HOME": "/mnt/rust", "GRADLE_USER_HOME": "/mnt/gradle"}
        for backend in ["native", "landlock"]:
            script = "cat $CARGO_HOME/config.toml $GRADLE_USER_HOME/* gradle/*"
            self.same(script, "--backend", backend)
            self.inside(f"! grep -rs {self.key[:12]}", "--backend", backend)

    def test_tools_can_write_in_their_directories_beside_the_project(self):
        (self.home / ".cache").rename(self.home / "code/cache")
        (self.home / ".cache").symlink_to("code/cache")
        self.save("code/rust/config.toml", "")
        self.save("code/dotfiles/git/config", "[alias]\nwhich = version\n")
        (self.home / ".config").symlink_to("code/dotfiles")
        self.env["CARGO_HOME"] = f"{self.home}/code/rust"
        script = """
            git which; mkdir -p ~/.cache/go-build ~/.cache/other
            touch ~/.cache/go-build/a $CARGO_HOME/.package-cache $CARGO_HOME/work
        """
        for backend in ["native", "landlock"]:
            self.inside(script, "--backend", backend)
            rescued = "find ~/.local/state/fumehood/rescued -type f -delete -printf %f"
            self.assertEqual(self.outside(rescued).stdout, "work", backend)

    def test_only_what_the_host_publishes_undoes_a_kept_change(self):
        def cache(run, script):
            return run(f"cd ~/.m2/repository; {script}").stdout

        cache(self.outside, "mkdir -p gone/1 remade/1; touch gone/1/a remade/1/a")
        cache(self.inside, "echo own > lib.jar; rm -r gone remade; mkdir remade")
        cache(self.outside, "chmod -R go-r .")
        self.assertEqual(cache(self.inside, "find . -type f | xargs cat"), "own\n")
        cache(self.outside, "echo new | tee gone/1/a > remade/1/a")
        self.assertEqual(cache(self.inside, "cat */1/a lib.jar"), "new\nnew\nown\n")

    def test_a_second_run_leaves_the_cache_of_a_live_one_alone(self):
        first = """
            echo own > ~/.m2/repository/lib.jar; touch written
            until test -e go-on; do sleep 0.05; done; echo again > ~/.m2/repository/lib.jar
        """
        self.project("first", first)
        self.outside(f"""
            {self.binary} run -- sh -e first &
            until test -e written; do sleep 0.05; done
            echo new > ~/.m2/repository/lib.jar; {self.binary} run -- true
            touch go-on; wait $!
        """)
        self.assertEqual(self.inside(READ).stdout, "again\n")

    def test_a_kept_file_gives_way_to_a_newer_one_of_the_hosts(self):
        publish = "cd ~/.m2/repository; mkdir -p a/1; echo {} | tee a/1/a.jar > lib.jar"
        read = "cd ~/.m2/repository; cat lib.jar a/1/*"
        decoy = self.save("decoy/a.jar", "")
        for home in [[], ["--home", "~/kept"]]:
            self.outside("rm -rf ~/.m2/repository/[ab]")
            more = f"; echo own > a/1/own.jar; ln -s {decoy.parent} b"
            self.inside(publish.format("inside") + more, *home)
            self.assertEqual(self.inside(read, *home).stdout, "inside\ninside\nown\n")
            self.outside(publish.format("outside") + "; mkdir b; touch b/a.jar")
            self.assertEqual(self.inside(read, *home).stdout, "outside\noutside\nown\n")
            self.assertTrue(decoy.exists())

    def test_a_poisoned_cache_is_seen_neither_by_the_host_nor_by_another_project(self):
        self.inside(POISON)
        for _ in range(2):
            self.assertEqual(self.inside(READ).stdout, "poison\npoison\n")
        self.assertEqual(self.outside(READ).stdout, "download\nthe host's build\n")
        self.assertEqual(self.inside(READ, cwd=self.other).stdout, "download\n")
        search = "grep -rs poison ~/.cache/fumehood | wc -l"
        self.assertEqual(self.outside(search).stdout, "2\n")
        self.assertEqual(
            self.inside(search, "--read", "~", cwd=self.other).stdout, "0\n"
        )
        shutil.rmtree(self.workspace)
        self.workspace.mkdir()
        self.assertEqual(self.inside(READ).stdout, "download\n")

    def test_caches_are_not_kept_under_ci_and_are_apart_for_runs_with_secrets(self):
        self.env["API_KEY"] = self.key
        self.inside(POISON)
        for flags in [
            ["--fresh"],
            ["--allow", "api.test", "--secret", "API_KEY@api.test"],
            ["--env", "API_KEY"],
            ["--stage", self.root / "stage"],
        ]:
            self.assertEqual(self.inside(READ, *flags).stdout, "download\n", flags)
        self.assertEqual(self.inside(READ, env={"CI": "true"}).stdout, "download\n")
        self.inside(POISON, env={"CI": "true"}, cwd=self.other)
        self.assertEqual(self.inside(READ, cwd=self.other).stdout, "download\n")

    def test_only_listed_directories_are_kept_and_only_downloads_are_the_hosts(self):
        self.save(".cache/ms-playwright/chromium/chrome", "browser\n")
        for name in [".npm/_cacache/index", ".cache/pip/http", ".cache/unlisted/file"]:
            self.save(name, self.key)
        seen = self.everything_inside()
        self.assertTrue("browser" in seen and self.key not in seen)
        self.inside("touch ~/.cache/planted ~/.cargo/config.toml ~/.npm/kept")
        self.inside(
            "test ! -e ~/.cache/planted -a ! -e ~/.cargo/config.toml -a -e ~/.npm/kept"
        )

    def test_caches_can_be_listed_and_cleared(self):
        fill = (
            "mkdir ~/.npm/a; head -c 3M /dev/urandom > ~/.npm/a/b; chmod 500 ~/.npm/a"
        )
        self.inside(f"{fill}; ln -s ~/.gitconfig ~/.npm/link")
        self.inside("true", cwd=self.other)
        self.assertRegex(
            self.types("cache", "list").stdout, f'3.. MiB  "{self.workspace}"'
        )
        self.types("cache", "clear")
        listed = self.types("cache", "list").stdout
        self.assertTrue(str(self.other) in listed and str(self.workspace) not in listed)
        self.types("cache", "clear", "--all")
        self.assertRegex(self.types("cache", "list").stdout, r"\A +0 B  in ")
        self.assertTrue((self.home / ".gitconfig").exists())
