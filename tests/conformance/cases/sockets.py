"""Prints what socket calls answer, with nothing that differs from one run to the next."""

import asyncio
import errno
import os
import socket
import tempfile
from collections.abc import Callable


def show(what: str, call: Callable[[], object]) -> None:
    try:
        print(what, call())
    except OSError as error:
        print(what, errno.errorcode[error.errno or 0])


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def talk(family: socket.AddressFamily, host: str, port: int, to: str) -> object:
    is_dual = family == socket.AF_INET6 and host == "::"
    server = socket.create_server((host, port), family=family, dualstack_ipv6=is_dual)
    with (
        server,
        socket.socket(socket.AF_INET6 if ":" in to else socket.AF_INET) as client,
    ):
        shown, number = server.getsockname()[:2]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.connect((to, number))
        accepted, peer = server.accept()
        with accepted:
            client.sendall(b"sent")
            client.shutdown(socket.SHUT_WR)
            return (
                shown,
                port in (0, number),
                peer[0],
                peer[1] == client.getsockname()[1],
                accepted.makefile().read(),
                client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY),
                client.connect_ex((to, number)) == errno.EISCONN,
            )


def unix(address: str) -> object:
    with (
        socket.socket(socket.AF_UNIX) as server,
        socket.socket(socket.AF_UNIX) as client,
    ):
        server.bind(address)
        server.listen()
        server.listen(5)
        client.connect(address)
        peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
        return os.fsdecode(server.getsockname()) == address, peer == os.getpid()


def twice() -> object:
    with socket.create_server(("", 0)) as first:
        return socket.create_server(("127.0.0.1", first.getsockname()[1]))


def from_a_chosen_port() -> object:
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.bind(("127.0.0.1", 0))
        chosen = client.getsockname()
        client.connect(server.getsockname())
        return server.accept()[1] == chosen


def listen_unbound() -> object:
    with socket.socket() as server:
        server.listen()
        host, port = server.getsockname()
        return host, socket.create_connection(("127.0.0.1", port)).close()


async def many() -> object:
    async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(await reader.read(8))
        writer.close()

    async def ask(port: int, text: bytes) -> bool:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(text)
        answer = await reader.read()
        writer.close()
        return answer == text

    async with await asyncio.start_server(echo, "127.0.0.1", backlog=300) as server:
        port = server.sockets[0].getsockname()[1]
        return sum(await asyncio.gather(*(ask(port, b"%d" % n) for n in range(200))))


def bind_both(family: socket.AddressFamily, address: object, reuse: bool) -> object:
    with socket.socket(family) as first, socket.socket(family) as second:
        for each in (first, second):
            each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
            each.bind(address)
        return "both"


def stale_in(directory: str) -> None:
    with tempfile.TemporaryDirectory(dir=directory) as own:
        unix(f"{own}/socket")
        socket.socket(socket.AF_UNIX).connect(f"{own}/socket")


V4, V6 = socket.AF_INET, socket.AF_INET6
show("any port", lambda: talk(V4, "127.0.0.1", 0, "127.0.0.1"))
show("a fixed port", lambda: talk(V4, "127.0.0.1", free_port(), "127.0.0.1"))
show("wildcard", lambda: talk(V4, "0.0.0.0", free_port(), "0.0.0.0"))
show("another loopback", lambda: talk(V4, "127.0.0.2", 0, "127.0.0.2"))
show("the wrong loopback", lambda: talk(V4, "127.0.0.2", 0, "127.0.0.1"))
show("both families", lambda: talk(V6, "::", free_port(), "127.0.0.1"))
show("IPv6", lambda: talk(V6, "::1", 0, "::1"))
show("taken", twice)
show("source port", from_a_chosen_port)
show("unbound", listen_unbound)
show("closed", lambda: socket.create_connection(("127.0.0.1", free_port())))
show("path", lambda: unix("socket"))
show("path again", lambda: unix("socket"))
show("stale", lambda: socket.socket(socket.AF_UNIX).connect("socket"))
os.remove("socket")
show("absent", lambda: socket.socket(socket.AF_UNIX).connect("socket"))
show("no directory", lambda: unix("absent/socket"))
show("abstract", lambda: unix(f"\0name-{os.getpid()}"))
show("a lock", lambda: bind_both(V4, ("127.0.0.1", free_port()), False))
show("reused", lambda: bind_both(V4, ("127.0.0.1", free_port()), True))
show("a named lock", lambda: bind_both(socket.AF_UNIX, f"\0lock-{os.getpid()}", False))
show("stale in /tmp", lambda: stale_in("/tmp"))
show("many", lambda: asyncio.run(many()))
show("interfaces", socket.if_nameindex)
print("done")
