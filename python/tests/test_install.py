"""The README's example, in a new environment outside the checkout. FUMEHOOD_BINARY saves building the binary again."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-build-isolation", "--no-cache-dir"]


def wheel(directory):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", directory, ROOT / "python"], check=True)
    [built] = directory.glob("fumehood-*-py3-none-linux_*.whl")
    return built


def git_url(directory):
    shutil.copytree(ROOT / "python", directory / "python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(ROOT / "Cargo.toml", directory)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(commit, shell=True, cwd=directory, check=True)
    return f"git+file://{directory}#subdirectory=python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_readmes_examples_run_after_an_install(source, project, tmp_path):
    (tmp_path / "source").mkdir()
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    # The build's own requirement comes from the tests' environment, and only for the install.
    builder = {**os.environ, "PYTHONPATH": str(Path(pytest.__file__).parents[1])}
    install = [*PIP, "--python", python, "install", *OFFLINE, source(tmp_path / "source")]
    subprocess.run(install, env=builder, check=True)
    shutil.rmtree(tmp_path / "source")

    for page in ["README.md", "python/README.md"]:
        example = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home")}
        printed = subprocess.check_output([python, "-c", example], cwd=project, env=env, text=True)
        assert "add.sh" in printed and "[BEGIN UNTRUSTED" in printed and "canary" not in printed
    assert subprocess.check_output([python.with_name("fumehood"), "--version"]).startswith(b"fumehood ")
