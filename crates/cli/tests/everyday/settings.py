"""Each package manager reads the same settings inside as outside, and none of their tokens."""

import json

from user import User

KEYS = "ignore-scripts @corp:registry save-exact omit"


class Settings(User):
    def test_npm_gets_the_users_the_systems_and_the_projects_settings(self):
        self.use_tools()
        self.env["NPM_CONFIG_GLOBALCONFIG"] = str(
            self.save("/etc/npm/rc", "omit[]=dev\n")
        )
        self.save(
            "dotfiles/npmrc",
            f"""
            ignore-scripts=true
            @corp:registry=https://files.test/npm/
            //files.test/npm/:_authToken={self.key}
            # old: {self.key}
            unheard-of=1
        """,
        )
        (self.home / ".npmrc").symlink_to("dotfiles/npmrc")
        self.project(".npmrc", f"save-exact=true\n//api.test/:_authToken={self.key}\n")
        scripts = {"scripts": {"postinstall": "touch ran"}}
        self.project("package.json", json.dumps(scripts))
        self.assertIn(
            "@corp:registry=https://files", self.same(f"npm config get {KEYS}")
        )
        said = self.inside("npm install --offline --no-audit; test ! -e ran").stderr
        self.assertIn('"~/.npmrc" (unheard-of)', said)
        self.assertNotIn(self.key, self.everything_inside())
        done = self.inside("npm config get ignore-scripts", "--backend", "landlock")
        self.assertEqual(done.stdout, "true\n")
        self.assertNotIn("unheard-of", self.inside("true", "--read", "~/.npmrc").stderr)

    def test_pnpm_and_yarn_get_their_settings(self):
        self.use_tools()
        self.save(".config/pnpm/rc", "minimum-release-age=1440\n")
        self.save(
            ".yarnrc.yml",
            f"""
            enableScripts: false
            nodeLinker: node-modules
            enableTelemetry: false
            npmScopes:
              corp:
                npmRegistryServer: "https://files.test/npm"
                npmAuthToken: {self.key}
        """,
        )
        self.project("package.json", "{}")
        self.project("yarn.lock", "")
        printed = self.same("""
            pnpm config get minimum-release-age; pnpm store path
            yarn config get nodeLinker; yarn config get npmScopes --json | grep -o 'https://files[^"]*'
        """)
        store = f"{self.home}/.local/share/pnpm/store/v10"
        self.assertEqual(
            printed, f"1440\n{store}\nnode-modules\nhttps://files.test/npm\n"
        )
        self.assertNotIn(self.key, self.everything_inside())

    def test_pip_go_and_cargo_get_their_files_and_variables(self):
        self.use_tools()
        self.use_rust()
        self.env |= {
            "XDG_CONFIG_HOME": str(self.home / "xdg"),
            "PIP_NO_BINARY": "demo",
            "GOPROXY": f"https://ada:{self.key}@files.test/go",
            "GOFLAGS": "-tags=corp",
            "UV_UNHEARD_OF": self.key,
        }
        self.save("/etc/pip.conf", "[install]\nrequire-hashes: true\n")
        self.save(
            "xdg/pip/pip.conf",
            f"""
            [global]
            extra-index-url =
                https://ada:{self.key}@files.test/a
                https://files.test/b
        """,
        )
        self.save("xdg/go/env", "GOPRIVATE=files.test\n")
        self.save(
            ".cargo/config.toml",
            f"""
            alias.which = "version"
            env = {{ MODE = "test", DEPLOY = "{self.key}" }}
        """,
        )
        done = self.inside(
            "python3 -m pip config list; go env GOPRIVATE GOPROXY GOFLAGS"
        )
        for line in [
            ":env:.no-binary='demo'",
            r"global.extra-index-url='\nhttps://files.test/a\nhttps://files.test/b'",
            "install.require-hashes='true'",
            "\nfiles.test\nhttps://files.test/go\n-tags=corp\n",
        ]:
            self.assertIn(line, done.stdout)
        self.assertIn(
            '"~/.cargo/config.toml" (env.DEPLOY); variables (UV_UNHEARD_OF)',
            done.stderr,
        )
        self.same("cargo which; grep -o MODE ~/.cargo/config.toml")
        self.assertNotIn(self.key, self.everything_inside())

    def test_a_kept_home_and_the_hosts_paths_show_filtered_settings_on_each_backend(
        self,
    ):
        self.use_tools()
        self.use_rust()
        self.save(".npmrc", "ignore-scripts=true\ntag=next#old-password\n")
        self.save("/etc/pip.conf", "# old-password\n[install]\nrequire-hashes: true\n")
        self.save(
            ".cargo/config.toml",
            '# old-password\nalias.which = "version"\nhttp.proxy = "127.0.0.1:9"\n',
        )
        files = f"~/.npmrc /etc/pip.conf {self.home}/.cargo/config.toml"
        script = f"""
            npm config get ignore-scripts tag; cargo which; grep -c hashes /etc/pip.conf
            cat {files} > seen
        """
        outside = self.outside(script).stdout
        for backend in ["native", "landlock"]:
            for flags in [[], ["--home", "~/kept"]]:
                done = self.inside(script, "--backend", backend, *flags)
                self.assertEqual((done.stdout, done.stderr), (outside, ""))
                self.assertNotIn("old-password", (self.workspace / "seen").read_text())

    def test_gradle_gets_its_properties_and_scripts_without_their_passwords(self):
        properties = f"org.gradle.caching=true\r\ncorpPassword={self.key}\r\n"
        self.save(".gradle/gradle.properties", properties)
        self.save(".gradle/init.d/mirror.gradle", "// mirror\n")
        self.save(".gradle/init.d/login.gradle", f"password = '{self.key}'\n")
        self.save(".gradle/caches/modules-2/lib.jar", "download\n")
        script = "cd ${GRADLE_USER_HOME:-~/.gradle}; cat gradle.properties init.d/*"
        for backend in ["native", "landlock"]:
            done = self.inside(script, "--backend", backend)
            self.assertEqual(done.stdout, "org.gradle.caching=true\n// mirror\n")
            self.assertIn("login.gradle", done.stderr)
        self.inside(
            "cd ~/.gradle/caches; touch built modules-2/new; cat modules-2/lib.jar"
        )
        self.inside("cd ~/.gradle/caches; cat built modules-2/new")

    def test_maven_gets_the_systems_and_the_users_settings_on_each_backend(self):
        self.save(
            "/etc/maven/settings.xml", "<settings><offline>true</offline></settings>"
        )
        self.save(
            ".m2/settings.xml",
            """
            <settings><profiles><profile>
              <id>mine</id><activation><activeByDefault>true</activeByDefault></activation>
              <properties><flavour>plain</flavour></properties>
            </profile></profiles></settings>
        """,
        )
        self.project(
            "pom.xml",
            """
            <project><modelVersion>4.0.0</modelVersion><name>${flavour} ${settings.offline}</name>
            <groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>
        """,
        )
        script = "mvn -B validate | grep Building"
        for backend in ["native", "landlock"]:
            self.assertIn("plain", self.inside(script, "--backend", backend).stdout)

    def test_a_password_that_a_setting_names_is_withheld(self):
        urls = [
            "jdbc:postgresql://files.test/app?user=me&amp;password=HUNTERone",
            "jdbc:sqlserver://files.test;Password=HUNTERtwo",
            "jdbc:oracle:thin:scott/HUNTERthree@//files.test",
            "jdbc:postgresql://files.test/kept?password=${env.DB}&amp;token=",
        ]
        properties = "".join(f"<u{at}>{url}</u{at}>" for at, url in enumerate(urls))
        profile = f"<profile><properties>{properties}</properties></profile>"
        self.save(
            ".m2/settings.xml", f"<settings><profiles>{profile}</profiles></settings>"
        )
        self.save(
            ".gradle/gradle.properties",
            "org.gradle.jvmargs=-Xmx2g -Dhttps.proxyPassword=HUNTERfour\n",
        )
        self.env["MAVEN_OPTS"] = "-Xmx1g -Dhttp.proxyPassword=HUNTERfive"
        self.env["GOFLAGS"] = "-ldflags=-X=main.api_key=HUNTERsix"
        self.project(".env", "INDEX=https://files.test/simple?token=HUNTERseven\n")
        seen = self.everything_inside("--env-file", ".env")
        self.assertIn("files.test/kept", seen)
        self.assertNotIn("HUNTER", seen)
        self.assertIn("(GOFLAGS, MAVEN_OPTS)", self.inside("true").stderr)

    def test_a_granted_file_is_found_through_its_symlink_and_in_a_kept_home(self):
        self.use_tools()
        self.project("npmrc", "ignore-scripts=true\n")
        self.save("dotfiles/npmrc", "ignore-scripts=true\n")
        script = "npm config get ignore-scripts"
        for target, grant in [
            ("code/project/npmrc", []),
            ("dotfiles/npmrc", ["--read", "~/dotfiles"]),
            ("dotfiles/npmrc", []),
        ]:
            (self.home / ".npmrc").unlink(missing_ok=True)
            (self.home / ".npmrc").symlink_to(target)
            for backend in ["native", "landlock"]:
                for home in [[], ["--home", "~/kept"]]:
                    done = self.inside(script, "--backend", backend, *grant, *home)
                    self.assertEqual(done.stdout, "true\n", (target, backend, home))

    def test_files_above_the_project_and_further_variables_apply(self):
        self.use_rust()
        self.save("code/.cargo/config.toml", f'# {self.key}\nalias.which = "version"\n')
        self.env |= {
            "MAKEFLAGS": "-s",
            "CPATH": "/opt/include",
            "JAVA_TOOL_OPTIONS": "-Dflavour=plain",
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": "pull.Rebase",
            "GIT_CONFIG_VALUE_0": "true",
            "GIT_CONFIG_KEY_1": "http.https://files.test/.extraHeader",
            "GIT_CONFIG_VALUE_1": f"Authorization: Bearer {self.key}",
        }
        self.outside("git config pull.rebase false")
        script = """
            cargo which; echo $MAKEFLAGS $CPATH; git config pull.rebase
            java -XshowSettings:properties -version 2>&1 | grep 'flavour ='
        """
        for backend in ["native", "landlock"]:
            self.assertIn("\ntrue\n", self.same(script, "--backend", backend))
        self.assertNotIn(self.key, self.everything_inside())
