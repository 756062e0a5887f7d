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

RUNS = [
    "run -- /bin/true",
    "run -- true",
    "run --allow a.test --secret KEY@a.test -- true",
]
HEADER = """\
/* Written by scripts/order_code.py. It puts the functions that `fumehood run` calls side by side, so
   that a start maps few pages of code. A name that is stale or missing costs only time. */
"""

TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, DETACH, SET_OPTIONS = 0, 3, 6, 7, 17, 0x4200
# Threads, and the child that shares the memory until it executes the init.
FOLLOW_VFORK_CLONE_AND_EXEC = 0x4 | 0x8 | 0x10
EXEC_EVENT = 4
EVERY_THREAD = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = b"\xcc"

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


def functions(program: Path) -> dict[int, list[str]]:
    """The Rust functions at each offset. Identical ones share theirs."""
    names: dict[int, list[str]] = {}
    listing = subprocess.check_output(["nm", "--defined-only", program], text=True)
    for offset, name in re.findall(
        r"^(\w+) [tTW] (_ZN\S+|_R\S+|main)$", listing, re.MULTILINE
    ):
        names.setdefault(int(offset, 16), []).append(name)
    return names


def called(program: Path, arguments: str, offsets: list[int]) -> list[int]:
    """Runs the program with a breakpoint on each function, and removes each one that it meets."""
    first = os.fork()
    if first == 0:
        libc.ptrace(TRACE_ME, 0, 0, 0)
        variables = os.environ | {"KEY": "a-dummy-key-for-tracing"}
        os.execve(program, [str(program), *arguments.split()], variables)
    os.waitpid(first, 0)
    libc.ptrace(SET_OPTIONS, first, 0, FOLLOW_VFORK_CLONE_AND_EXEC)
    base = int(Path(f"/proc/{first}/maps").read_text().split("-")[0], 16)
    memory = os.open(f"/proc/{first}/mem", os.O_RDWR)
    original = {offset: os.pread(memory, 1, base + offset) for offset in offsets}
    for offset in offsets:
        os.pwrite(memory, BREAKPOINT, base + offset)

    met: list[int] = []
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
                met.append(offset)
        passed = 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause
        libc.ptrace(DETACH if event == EXEC_EVENT else CONTINUE, thread, 0, passed)


def pattern(name: str) -> str:
    """Without the hashes, which change with every version of a crate or of the compiler."""
    if name.startswith("_ZN"):
        name = re.sub(r"17h[0-9a-f]{16}E.*", "17h*", name)
    elif name.startswith("_R"):
        name = re.sub(r"Cs[0-9A-Za-z]+_|B[0-9A-Za-z]{0,2}_|\.\d+$", "*", name)
    return re.sub(r"\*+", "*", name)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = Path(sys.argv[1]).resolve()
    script = Path(__file__).resolve().parent.parent / "crates/cli/hot.ld"
    names = functions(program)
    with tempfile.TemporaryDirectory() as repository:
        os.chdir(repository)
        subprocess.run(
            ["sh", "-c", "git init -q; mkdir src; touch src/a .env; git add src"],
            check=True,
        )
        offsets = {
            offset for run in RUNS for offset in called(program, run, list(names))
        }
    patterns = sorted({pattern(name) for offset in offsets for name in names[offset]})
    lines = "".join(f"    *(.text*.{name})\n" for name in patterns)
    script.write_text(
        f"{HEADER}SECTIONS {{\n  .text.hot : {{\n{lines}  }}\n}} INSERT BEFORE .text;\n"
    )
    print(f"{len(offsets)} of {len(names)} functions, in {len(patterns)} patterns")


if __name__ == "__main__":
    main()
