#!/usr/bin/env python3
"""Rewrites crates/cli/hot.ld from the functions that `fumehood run` calls.

Usage, on x86-64: cargo build --release -p fumehood-cli && scripts/order_code.py target/release/fumehood
"""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

RUNS = [
    "run -- /bin/true",
    "run -- true",
    "run --allow a.test --secret KEY@a.test -- true",
]
MAKE_REPOSITORY = "git init -q; mkdir src; touch src/a .env; git add src"
HEADER = """\
/* Written by scripts/order_code.py. It puts the functions that `fumehood run` calls side by side, so
   that a start maps few pages of code. A name that is stale or missing costs only time. */
"""
RUST_FUNCTION = re.compile(r"^(\w+) (\w+) [tTW] (_ZN\S+|_R\S+|main)$", re.MULTILINE)

TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, DETACH, SET_OPTIONS = 0, 3, 6, 7, 17, 0x4200
# Threads, and the children that share the memory until they execute a program.
FOLLOW_CHILDREN_AND_EXEC = 0x2 | 0x4 | 0x8 | 0x10
EXEC_EVENT = 4
EVERY_THREAD = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = b"\xcc"

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


class Function(NamedTuple):
    offset: int
    size: int


def functions(program: Path) -> dict[str, set[Function]]:
    """The Rust functions that each pattern matches. A generic one has many."""
    matches: dict[str, set[Function]] = {}
    listing = subprocess.check_output(["nm", "--print-size", program], text=True)
    for offset, size, name in RUST_FUNCTION.findall(listing):
        function = Function(int(offset, 16), int(size, 16))
        matches.setdefault(pattern(name), set()).add(function)
    return matches


def called(program: Path, arguments: str, offsets: set[int]) -> set[int]:
    """Runs the program with a breakpoint on each function, and removes each one that it meets."""
    first = os.fork()
    if first == 0:
        libc.ptrace(TRACE_ME, 0, 0, 0)
        variables = os.environ | {"KEY": "a-dummy-key-for-tracing"}
        os.execve(program, [str(program), *arguments.split()], variables)
    os.waitpid(first, 0)
    libc.ptrace(SET_OPTIONS, first, 0, FOLLOW_CHILDREN_AND_EXEC)
    base = int(Path(f"/proc/{first}/maps").read_text().split("-")[0], 16)
    memory = os.open(f"/proc/{first}/mem", os.O_RDWR)
    original = {offset: os.pread(memory, 1, base + offset) for offset in offsets}
    for offset in offsets:
        os.pwrite(memory, BREAKPOINT, base + offset)

    met: set[int] = set()
    libc.ptrace(CONTINUE, first, 0, 0)
    while True:
        thread, status = os.waitpid(-1, EVERY_THREAD)
        if not os.WIFSTOPPED(status):
            if thread != first:
                continue
            if status != 0:
                sys.exit(f"`fumehood {arguments}` failed")
            return met
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause == signal.SIGTRAP and not event:
            offset = libc.ptrace(PEEK_USER, thread, INSTRUCTION_POINTER, 0) - 1 - base
            # The thread is gone if the process has begun to exit.
            if offset in original:
                os.pwrite(memory, original[offset], base + offset)
                libc.ptrace(POKE_USER, thread, INSTRUCTION_POINTER, base + offset)
                met.add(offset)
        passed = 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause
        libc.ptrace(DETACH if event == EXEC_EVENT else CONTINUE, thread, 0, passed)


def pattern(name: str) -> str:
    """Without the hashes, which change with every version of a crate or of the compiler."""
    if name.startswith("_ZN"):
        name = re.sub(r"17h[0-9a-f]{16}E.*", "17h*", name)
    elif name.startswith("_R"):
        name = re.sub(r"Cs[0-9A-Za-z]+_|B[0-9A-Za-z]{0,2}_|\.\d+$", "*", name)
    return re.sub(r"\*+", "*", name)


def densest_first(matches: dict[str, set[Function]], met: set[int]) -> list[str]:
    """The patterns that `met` needs. Those that bring along much other code come last."""

    def unused_kilobytes(name: str) -> int:
        return sum(size for offset, size in matches[name] if offset not in met) // 1024

    needed = (name for name in matches if any(at in met for at, _ in matches[name]))
    return sorted(needed, key=lambda name: (unused_kilobytes(name).bit_length(), name))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = Path(sys.argv[1]).resolve()
    script = Path(__file__).resolve().parent.parent / "crates/cli/hot.ld"
    matches = functions(program)
    offsets = {offset for found in matches.values() for offset, _ in found}
    patterns: list[str] = []
    with tempfile.TemporaryDirectory() as repository:
        os.chdir(repository)
        subprocess.run(["sh", "-c", MAKE_REPOSITORY], check=True)
        for run in RUNS:
            patterns += densest_first(matches, called(program, run, offsets))
    lines = "".join(f"    *(.text*.{name})\n" for name in dict.fromkeys(patterns))
    sections = f"SECTIONS {{\n  .text.hot : {{\n{lines}  }}\n}} INSERT BEFORE .text;\n"
    script.write_text(HEADER + sections)


if __name__ == "__main__":
    main()
