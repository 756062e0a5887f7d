"""Runs the tests of everyday work, each in namespaces of its own that have no route out.

FUMEHOOD_BINARY=target/debug/fumehood python3 -B main.py [--list | NAME...]

FUMEHOOD_TEST_TOOLS names the conda environment that .ci/tools makes for them.
"""

import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "network"))

from agents import Agents
from caches import Caches
from differential import Landlock, Native
from git_settings import Git
from policies import Policies
from settings import Settings
from toolchains import Toolchains
from writes import Writes

CASES = (Agents, Caches, Native, Landlock, Git, Policies, Settings, Toolchains, Writes)
TESTS = {
    method.removeprefix("test_") + case.SUFFIX: case(method)
    for case in CASES
    for method in unittest.defaultTestLoader.getTestCaseNames(case)
}


def passes_in_namespaces(name):
    command = ["unshare", "-rmn", sys.executable, "-B", __file__, "--isolated", name]
    return subprocess.run(command, check=False).returncode == 0


def main(arguments):
    match arguments:
        case ["--list"]:
            print(*TESTS, sep="\n")
            return True
        case ["--isolated", name]:
            return unittest.TextTestRunner(verbosity=2).run(TESTS[name]).wasSuccessful()
    failed = [name for name in arguments or TESTS if not passes_in_namespaces(name)]
    for name in failed:
        print("failed:", name, file=sys.stderr)
    return not failed


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
