"""What a call costs from Python, and what idle sessions hold. The argument is how many sessions to open."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from fumehood import Server, Session

ROUNDS = 500
COMMAND = "echo hello"


def calls(workspace: str) -> None:
    with Session(workspace) as session:
        cases: dict[str, Callable[[], object]] = {
            "subprocess.run, sh": lambda: subprocess.run(COMMAND, shell=True, capture_output=True, check=True),
            "Session.run, sh": lambda: session.run(COMMAND),
            "subprocess.run, bash": lambda: subprocess.run(
                ["/bin/bash", "-c", COMMAND], capture_output=True, check=True
            ),
            "the shell tool, bash": lambda: session.call("shell", {"command": COMMAND}),
        }
        times: dict[str, list[float]] = {name: [] for name in cases}
        # In turn, so that a change in the machine's load falls on all alike.
        for _ in range(ROUNDS):
            for name, case in cases.items():
                start = time.perf_counter()
                case()
                times[name].append(time.perf_counter() - start)
    medians = [(name, statistics.median(each) * 1000) for name, each in times.items()]
    for (plain, outside), (confined, inside) in zip(medians[::2], medians[1::2], strict=True):
        print(f"{plain}: {outside:.2f} ms; {confined}: {inside:.2f} ms; {inside / outside:.1f}x")


def idle(workspace: str, count: int) -> None:
    with Server() as server:
        sessions = []
        for number in range(count):
            Path(workspace, str(number)).mkdir()
            sessions.append(Session(Path(workspace, str(number)), server=server))
            assert sessions[-1].run(COMMAND).status == 0
        tasks = list(Path(f"/proc/{server.pid}/task").iterdir())
        inits = [int(pid) for task in tasks if task.exists() for pid in (task / "children").read_text().split()]
        own, theirs = mebibytes(server.pid), sum(map(mebibytes, inits))
        print(f"{count} idle sessions: {own:.0f} MiB and {len(tasks)} threads in the server, {theirs:.0f} MiB in inits")
        assert all(session.run(COMMAND).status == 0 for session in sessions)


def mebibytes(pid: int) -> float:
    """The proportional set size, which counts a shared page once over all processes."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        calls(directory)
        idle(directory, int(sys.argv[1]) if sys.argv[1:] else 1000)
