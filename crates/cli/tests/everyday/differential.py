"""A dependency is installed, built, tested and committed, outside and then inside.

Each time the user starts with the same home. The token is in a dotfile, as people keep it, and a
profile brokers it.
"""

import os

import registry
from registry import URL
from user import User

COMMIT = """
    git add -A; git commit -qm 'Use demo'
    git ls-tree -r HEAD; git log -1 --format='%an %B'; git status --short
"""
PYTHON_TEST = "import demo; print('answer', demo.ANSWER)"


class Native(User):
    SUFFIX = "_on_native"
    FLAGS = ("--backend", "native", "--profile", "corp")

    def compare(self, files, home, project, script, lockfile, host="files.test"):
        self.serve_tls(registry.with_token(files, self.key))
        self.serve(registry.with_token(files, self.key), 8081, "127.0.0.1")
        roots = str(
            self.save(
                "/etc/ssl/certs/ca-certificates.crt", (self.root / "ca.pem").read_text()
            )
        )
        self.trust = dict.fromkeys(
            ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CONDA_SSL_VERIFY"],
            roots,
        )
        self.env["CORP_TOKEN"] = self.key

        def day(run):
            self.move_in()
            self.git_config("[core]\nhooksPath = ~/.githooks\n")
            self.save(
                ".githooks/commit-msg", '#!/bin/sh\necho Checked >> "$1"\n', 0o755
            )
            self.save(
                ".config/git/ignore", ".venv\n/env\nnode_modules\n/target\n/build\n"
            )
            self.save(
                ".config/fumehood/profiles/corp.toml",
                f"""
                version = 1
                network.allow_private = ["{host}"]
                secrets.CORP_TOKEN.hosts = ["{host}"]
            """,
            )
            for name, text in home.items():
                self.save(name, text, 0o600)
            for name, text in project.items():
                self.project(name, text)
            printed = run(script + COMMIT).stdout
            return printed, (self.workspace / lockfile).read_text()

        outside = day(lambda script: self.outside(script, env=self.trust))
        self.assertRegex(outside[0], "(?s)answer 42.*Checked")
        self.assertEqual(day(self.inside), outside)
        self.assertNotIn(self.key, self.everything_inside())
        self.outside("! grep -rsl $CORP_TOKEN . ~/.cache/fumehood")

    def netrc(self):
        return f"machine files.test login ada password {self.key}\n"

    def test_pip_gives_the_same_result(self):
        home = {
            ".config/pip/pip.conf": f"""
            [global]
            index-url = https://ada:{self.key}@files.test/simple
            disable-pip-version-check = true
        """
        }
        script = f"""
            /usr/bin/python3 -m venv --without-pip --system-site-packages .venv
            .venv/bin/python -m pip install -q demo
            .venv/bin/python -m pip freeze --local > requirements.txt
            .venv/bin/python -c "{PYTHON_TEST}"
        """
        self.compare(registry.pypi(), home, {}, script, "requirements.txt")

    def test_uv_gives_the_same_result(self):
        self.use_tools()
        settings = (
            f'add-bounds = "exact"\n[[index]]\nurl = "{URL}/simple"\ndefault = true\n'
        )
        home = {".config/uv/uv.toml": settings, ".netrc": self.netrc()}
        project = {
            "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"\n'
        }
        script = f'uv add -q demo; uv run -q python -c "{PYTHON_TEST}"'
        self.compare(registry.pypi(), home, project, script, "uv.lock")

    def test_conda_gives_the_same_result(self):
        home = {
            ".condarc": f"channels:\n  - https://ada:{self.key}@files.test/conda\nalways_yes: true\n"
        }
        script = f"""
            micromamba create -q -p ./env demo
            micromamba env export -p ./env --from-history > environment.lock
            micromamba run -p ./env env PYTHONPATH=env/lib python3 -c "{PYTHON_TEST}"
        """
        self.compare(registry.conda(), home, {}, script, "environment.lock")

    def compare_node(self, home, script, lockfile):
        self.use_tools()
        project = {
            "package.json": '{"name": "a", "scripts": {"test": "node test.js"}}',
            "test.js": "console.log('answer', require('@corp/demo').answer)",
        }
        self.compare(registry.npm(), home, project, script, lockfile)

    def npmrc(self):
        return {
            ".npmrc": f"""
            ignore-scripts=true
            save-exact=true
            audit=false
            update-notifier=false
            @corp:registry={URL}/npm/
            //files.test/npm/:_authToken={self.key}
        """
        }

    def test_npm_gives_the_same_result(self):
        script = "npm -s install @corp/demo; npm -s test"
        self.compare_node(self.npmrc(), script, "package-lock.json")

    def test_pnpm_gives_the_same_result(self):
        script = "pnpm add @corp/demo >&2; pnpm -s test"
        self.compare_node(self.npmrc(), script, "pnpm-lock.yaml")
        # pnpm refuses this if its store is not where it was.
        self.inside("pnpm remove @corp/demo")

    def test_yarn_gives_the_same_result(self):
        home = {
            ".yarnrc.yml": f"""
            enableScripts: false
            enableTelemetry: false
            defaultSemverRangePrefix: ""
            npmMinimalAgeGate: 0
            npmScopes:
              corp:
                npmRegistryServer: {URL}/npm
                npmAuthToken: {self.key}
        """
        }
        script = (
            r"printf '.yarn\n.pnp.*\n' > .gitignore; yarn add @corp/demo >&2; yarn test"
        )
        self.compare_node(home, script, "yarn.lock")
        # The project names the cache by its path, which must still hold in a later run.
        self.assertEqual(self.inside("yarn test").stdout, "answer 42\n")

    def test_go_gives_the_same_result(self):
        self.use_tools()
        home = {
            ".config/go/env": f"GOPROXY={URL}/go\nGONOSUMDB=corp.test\n",
            ".netrc": self.netrc(),
        }
        project = {
            "go.mod": "module a\ngo 1.21\n",
            "a_test.go": """
                package a
                import ("corp.test/demo"; "testing")
                func TestA(t *testing.T) { t.Log("answer", demo.Answer) }
            """,
        }
        # Without optimizing, since each run compiles the standard library anew.
        script = "go mod tidy; go test -v -vet=off -gcflags=all='-N -l' | grep answer"
        self.compare(registry.go(), home, project, script, "go.sum")

    def test_cargo_gives_the_same_result(self):
        self.use_rust()
        home = {
            ".cargo/config.toml": f"""
                env.WORD = "answer"
                registries.corp = {{ index = "sparse+{URL}/cargo/", credential-provider = "cargo:token" }}
            """,
            ".cargo/credentials.toml": f'registries.corp.token = "{self.key}"',
        }
        project = {
            "Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n',
            "src/lib.rs": '#[test] fn a() { println!("{} {}", env!("WORD"), demo::ANSWER) }',
        }
        script = "cargo -q add demo --registry corp; cargo -q test --lib -- --nocapture | grep answer"
        self.compare(registry.cargo(), home, project, script, "Cargo.lock")
        self.assertNotIn("Compiling", self.inside("cargo test --lib").stderr)

        # From the host's downloads, with no network. With nothing kept they are only unpacked again.
        self.outside("cargo fetch", env=self.trust)
        flags = ["--backend", self.FLAGS[1], "--", "sh", "-ec"]
        unpacked = "ls -d ~/.cargo/registry/src/*/demo-1.0.0"
        self.types("run", *flags, "cargo build --offline")
        done = self.types("run", *flags, f"{unpacked}; cargo build --offline")
        self.assertNotIn("Compiling", done.stderr)
        done = self.types("run", "--fresh", *flags, "cargo build --offline")
        self.assertNotIn("Compiling", done.stderr)

    def test_maven_gives_the_same_result(self):
        self.save("/etc/maven/settings.xml", "<settings/>")
        home = {
            ".m2/settings.xml": f"""
            <settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
              <mirrors><mirror>
                <id>corp</id><mirrorOf>*</mirrorOf><url>http://127.0.0.1:8081/maven</url>
              </mirror></mirrors>
              <servers><server><id>corp</id><username>ada</username><password>{self.key}</password></server></servers>
            </settings>
        """
        }
        names = ["compiler", "resources", "surefire"]
        plugins = "".join(registry.maven_plugin(f"maven-{it}-plugin") for it in names)
        project = {
            "pom.xml": f"""
                <project><modelVersion>4.0.0</modelVersion>
                <groupId>a</groupId><artifactId>a</artifactId><version>1</version>
                <properties><maven.compiler.release>17</maven.compiler.release></properties>
                <dependencies>
                  <dependency><groupId>corp</groupId><artifactId>demo</artifactId><version>1</version></dependency>
                  <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
                </dependencies>
                <build><plugins>{plugins}</plugins></build></project>
            """,
            "src/test/java/ATest.java": """
                public class ATest { @org.junit.Test public void a() throws Exception {
                  byte[] answer = ATest.class.getResourceAsStream("/answer").readAllBytes();
                  System.out.println("answer " + new String(answer));
                } }
            """,
        }
        script = """
            MAVEN_OPTS="$MAVEN_OPTS -XX:TieredStopAtLevel=1" mvn -B -q test > .git/log || { cat .git/log; exit 1; }
            grep answer .git/log; cd ~/.m2/repository; sha256sum corp/demo/1/*.jar > $OLDPWD/demo.lock; cd $OLDPWD
        """
        self.compare(
            registry.maven(), home, project, script, "demo.lock", "127.0.0.1:8081"
        )

    def test_gradle_gives_the_same_result(self):
        self.env["PATH"] += f":{os.environ['FUMEHOOD_TEST_GRADLE']}/bin"
        home = {
            ".gradle/gradle.properties": f"""
            # Not C:\\users\\ada
            org.gradle.daemon=false
            kotlin.word=caf\\u00e9
            corpUrl=http\\://127.0.0.1\\:8081/maven
            corpUsername=ada
            corpPassword={self.key}
        """
        }
        project = {
            ".gitignore": ".gradle\n",
            "settings.gradle": "",
            "build.gradle": """
                repositories { maven {
                  name = 'corp'; url = corpUrl; allowInsecureProtocol = true; credentials(PasswordCredentials)
                } }
                configurations { demo { resolutionStrategy.activateDependencyLocking() } }
                dependencies { demo 'corp:demo:1' }
                assert property('kotlin.word') == 'caf\\u00e9'
                tasks.register('check') {
                  def answer = zipTree(configurations.demo.singleFile).singleFile.text
                  doLast { println "answer $answer" }
                }
            """,
        }
        script = "gradle -q check --write-locks"
        self.compare(
            registry.maven(), home, project, script, "gradle.lockfile", "127.0.0.1:8081"
        )

    def test_make_gives_the_same_result(self):
        self.env["CFLAGS"] = '-DWORD=\\"answer\\"'
        project = {
            "Makefile": f"""
                test: build/a; @build/a
                build/a: a.c demo.h; @mkdir -p build; $(CC) $(CFLAGS) -o $@ a.c
                demo.h:; @curl -fsSn {URL}/demo.tar.gz | tar -xz
            """,
            "a.c": '#include <stdio.h>\n#include "demo.h"\nint main(void) { printf(WORD " %d\\n", ANSWER); }\n',
        }
        self.compare(
            registry.tarball(), {".netrc": self.netrc()}, project, "make", "demo.h"
        )


class Landlock(Native):
    SUFFIX = "_on_landlock"
    FLAGS = ("--backend", "landlock", "--profile", "corp")
