"""Runs the tests of everyday work, each in namespaces of its own that have no route out.

FUMEHOOD_BINARY=target/debug/fumehood python3 -B main.py [--list | NAME...]

FUMEHOOD_TEST_TOOLS names the conda environment that .ci/tools makes for them.
"""

import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "network"))

from agents import Agents
from caches import Caches
from differential import Landlock, Native
from git_settings import Git
from policies import Policies
from runner import main
from settings import Settings
from toolchains import Toolchains
from writes import Writes

CASES = (Agents, Caches, Native, Landlock, Git, Policies, Settings, Toolchains, Writes)
TESTS = {
    method.removeprefix("test_") + case.SUFFIX: case(method)
    for case in CASES
    for method in unittest.defaultTestLoader.getTestCaseNames(case)
}


if __name__ == "__main__":
    sys.exit(0 if main(TESTS, sys.argv[1:]) else 1)
