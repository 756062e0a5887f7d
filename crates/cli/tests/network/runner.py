"""Runs each of a program's tests by starting that program again in new namespaces."""

import subprocess
import sys
import unittest


def passes_in_namespaces(name):
    command = ["unshare", "-rmn", sys.executable, "-B", sys.argv[0], "--isolated", name]
    return subprocess.run(command, check=False).returncode == 0


def main(tests, arguments):
    match arguments:
        case ["--list"]:
            print(*tests, sep="\n")
            return True
        case ["--isolated", name]:
            return unittest.TextTestRunner(verbosity=2).run(tests[name]).wasSuccessful()
    failed = [name for name in arguments or tests if not passes_in_namespaces(name)]
    for name in failed:
        print("failed:", name, file=sys.stderr)
    return not failed
