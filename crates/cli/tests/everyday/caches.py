"""Each project's caches are kept between runs, and reach nobody else."""

import shutil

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
