"""Prints what a UDP socket can do with the port that the argument names, and with its own."""

import errno
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

SO_DETACH_FILTER = 27
IP_PKTINFO = 8
THROUGH_LOOPBACK = [
    (socket.IPPROTO_IP, IP_PKTINFO, struct.pack("i8x", socket.if_nametoindex("lo")))
]


def show(what: str, call: Callable[[], object]) -> None:
    try:
        call()
        print(what, "ok")
    except OSError as error:
        print(what, errno.errorcode[error.errno or 0])


def udp(family: socket.AddressFamily = socket.AF_INET) -> socket.socket:
    return socket.socket(family, socket.SOCK_DGRAM)


def in_parts() -> None:
    with udp() as sender:
        sender.sendmsg([b"one"], THROUGH_LOOPBACK, socket.MSG_MORE, decoy)
        sender.sendmsg([b"two"], THROUGH_LOOPBACK, 0, decoy)


def by_ipv6() -> None:
    with udp(socket.AF_INET6) as sender:
        # As the JVM does.
        sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        sender.bind(("::", 0))
        sender.sendmsg([b"sent"], THROUGH_LOOPBACK, 0, ("::ffff:127.0.0.1", decoy[1]))


decoy = ("127.0.0.1", int(sys.argv[1]))
own = udp()
own.bind(("127.0.0.1", 0))
show("send", lambda: own.sendto(b"sent", decoy))
show("name an interface", lambda: own.sendmsg([b""], THROUGH_LOOPBACK, 0, decoy))
show("send in parts", in_parts)
show("send by IPv6", by_ipv6)
show("connect", lambda: udp().connect(decoy))
show("choose a port", lambda: udp().bind(("127.0.0.2", decoy[1])))
show(
    "choose an interface",
    lambda: own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo"),
)
show(
    "remove the filter", lambda: own.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
)

# The test sends a datagram, and then removes the file.
Path("next").write_text(str(own.getsockname()[1]))
os.rename("next", "port")
while Path("port").exists():
    time.sleep(0.01)
time.sleep(0.1)
show("receive", lambda: own.recv(8, socket.MSG_DONTWAIT))
