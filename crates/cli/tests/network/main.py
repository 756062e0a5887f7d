"""Runs the network tests, each in namespaces of its own that have no route out.

FUMEHOOD_BINARY=target/debug/fumehood python3 -B main.py [--list | NAME...]

FUMEHOOD_TEST_NODE names Node 24 or later and FUMEHOOD_TEST_SSHD names sshd, where
PATH does not lead to them. FUMEHOOD_TEST_SDKS names a virtual environment that has
the packages of requirements.txt. FUMEHOOD_TEST_BACKEND names another backend than
the default.
"""

import sys
import unittest

from aws import Aws
from clients import Clients
from grants import Grants
from keys import Keys
from repositories import Repositories
from runner import main
from sdks import Sdks
from secret_commands import SecretCommands

TESTS = {
    method.removeprefix("test_"): case(method)
    for case in (Aws, Clients, Grants, Keys, Repositories, Sdks, SecretCommands)
    for method in unittest.defaultTestLoader.getTestCaseNames(case)
}


if __name__ == "__main__":
    sys.exit(0 if main(TESTS, sys.argv[1:]) else 1)
