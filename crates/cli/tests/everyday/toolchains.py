"""A project's interpreters, the host's certificates, and what runtimes know of the limits."""

import platform
import re
import shutil
from pathlib import Path

from servers import hello
from user import User, tools

PYTHON = Path("/usr/bin/python3").resolve()


class Toolchains(User):
    def install_python(self, prefix):
        """A copy of the system's, behind a symlink as managers leave one."""
        (self.home / prefix / "bin").mkdir(parents=True)
        shutil.copy(PYTHON, self.home / prefix / "bin")
        (self.home / prefix / "bin/python3").symlink_to(PYTHON.name)
        self.save(f"{prefix}/lib/marker", "its library\n")
        self.save(f"{prefix}/etc/key", self.key)
        (self.home / "bin").mkdir()
        (self.home / "bin/python3").symlink_to(self.home / prefix / "bin/python3")
        self.use_tools()
        self.project(
            "pyproject.toml",
            '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3"\n',
        )
        self.outside("uv -q venv --offline -p ~/bin/python3; touch .venv/mine")

    def test_a_virtual_environments_interpreter_is_granted_through_every_symlink(self):
        self.install_python(".pyenv/versions/3")
        self.same(
            "uv -q run --offline python -V; cat ~/.pyenv/versions/3/lib/marker; ls .venv/mine"
        )
        self.assertNotIn(self.key, self.everything_inside())
        self.outside("mkdir -p a/b; mv pyproject.toml .venv a/b")
        done = self.inside("cd a/b; uv -q run --offline python -V; ls .venv/mine")
        self.assertEqual(done.stderr, "")

    def test_an_environment_that_uv_makes_inside_works_outside(self):
        version = self.outside(f"{PYTHON} -V").stdout.split()[1]
        name = f"cpython-{version}-linux-{platform.machine()}-gnu"
        for place, variables in [
            (".local/share/uv/python", {}),
            ("data/uv/python", {"XDG_DATA_HOME": f"{self.home}/data"}),
            ("pythons", {"UV_PYTHON_INSTALL_DIR": f"{self.home}/pythons"}),
        ]:
            self.env |= variables
            self.move_in()
            self.install_python(f"{place}/{name}")
            # Python takes the directory that has its library for its prefix, and uv goes by that.
            library = self.home / place / name / "lib" / PYTHON.name
            library.symlink_to(f"/usr/lib/{PYTHON.name}")
            for backend in ["native", "landlock"]:
                self.outside("rm -r .venv")
                self.inside(
                    "uv -q venv --offline --managed-python", "--backend", backend
                )
                self.outside(f".venv/bin/python -V; grep ~/{place} .venv/pyvenv.cfg")

    def test_an_interpreter_that_no_manager_installed_is_refused_and_its_environment_stays(
        self,
    ):
        self.install_python("private/python")
        done = self.inside(
            "! uv -q run --offline python -V; ! cat ~/private/python/lib/marker"
        )
        self.assertIn(f'--read "{self.home}/private/python"', done.stderr)
        self.same(
            "uv -q run --offline python -V; ls .venv/mine", "--read", "~/private/python"
        )

    def test_a_planted_virtual_environment_or_version_file_earns_no_grant(self):
        self.save(".ssh/id", self.key, 0o755)
        self.save("private/bin/python3", self.key, 0o755)
        self.save("private/pyvenv.cfg", f"home = {self.home}/private/bin\n")
        self.save(".pyenv/versions/3/bin/python3", "", 0o755)
        self.save("micromamba/envs/other/conda-meta/history", "")
        self.save("private/conda-meta/history", self.key)
        self.project("environment.yml", "name: ../../private\n")
        self.project(".python-version", "../../.ssh\n")
        for target in [
            ".ssh/id",
            ".ssh",
            "private/bin/python3",
            ".pyenv/versions/../../private/bin/python3",
        ]:
            self.outside(f"""
                rm -rf .venv venv; mkdir -p .venv/bin; ln -s ~/private venv
                echo "home = $HOME/private/bin" > .venv/pyvenv.cfg; ln -s ~/{target} .venv/bin/python
            """)
            self.assertNotIn(self.key, self.everything_inside())

    def test_version_files_select_among_a_managers_installations(self):
        self.save(".nvm/versions/node/v20/bin/node", "#!/bin/sh\necho v20\n", 0o755)
        self.save("code/.python-version", "3.12\n")
        self.inside("~/.nvm/versions/node/v20/bin/node", status=127)
        self.project(".nvmrc", "20\n")
        self.same("~/.nvm/versions/node/v20/bin/node; cat ../.python-version")

    def test_a_conda_environment_has_its_certificates_and_runs(self):
        self.use_tools()
        self.env["CONDA_PREFIX"] = str(tools())
        count = "openssl storeutl -noout -certs $(openssl version -d | cut -d'\"' -f2)/cert.pem | tail -1"
        self.assertGreater(int(self.same(count).split()[-1]), 100)
        self.same(
            "micromamba run -p $CONDA_PREFIX go version; micromamba list | grep -c git-lfs"
        )

    def test_the_hosts_roots_are_found_where_fedora_and_nixos_keep_them(self):
        self.serve_tls(hello)
        roots = (self.root / "ca.pem").read_text()
        self.env["API_KEY"] = self.key
        allow = ["--allow-private", "files.test"]
        broker = ["--allow-private", "api.test", "--secret", "API_KEY@api.test"]
        fedora = self.save("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", roots)
        self.inside("curl -fsS https://files.test", *allow, *broker)
        fedora.unlink()
        self.save(self.root / "store/etc/ssl/certs/ca-certificates.crt", roots)
        self.outside(f"""
            ln -s {self.root}/store/etc /etc/static; mkdir /etc/ssl/certs
            ln -s /etc/static/ssl/certs/ca-certificates.crt /etc/ssl/certs
        """)
        self.inside("curl -fsS https://files.test", *allow)
        self.inside("curl -fsS https://files.test", *allow, *broker)

    def test_runtimes_see_the_limits(self):
        self.use_tools()
        script = """
            java -XX:+PrintFlagsFinal -version | grep -w MaxHeapSize
            node -p 'v8.getHeapStatistics().heap_size_limit'; nproc
        """
        printed = self.shell(["--memory", "384MiB", "--cpus", "1"], script).stdout
        java, node, cores = map(int, re.findall(r"\d+", printed))
        self.assertTrue(java <= 192 << 20 and node <= 384 << 20 and cores == 1, printed)
