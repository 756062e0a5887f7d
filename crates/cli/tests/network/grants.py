"""What the network flags open, and what stays closed."""

import base64
import os
import signal
import socket
import threading
import time

from machine import BROKER, PATIENCE, Machine
from servers import ADDRESS, company_proxy, hello

FILES = ["--allow-private", "files.test"]
SERVER = """
import socket, subprocess, sys
listener = socket.create_server(("127.0.0.1", 8000))
print("listening", flush=True)
client = sys.argv[1:] and subprocess.Popen(sys.argv[1:])
with listener.accept()[0] as connection:
    connection.recv(65536)
    connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nhello from inside\\n")
sys.exit(client.wait() if client else 0)
"""
LAST_REPLY = """
import socket, sys
listener = socket.create_server(("127.0.0.1", 8000))
print("listening", flush=True)
connection = listener.accept()[0]
print("accepted", flush=True)
sys.stdin.read()
connection.sendall(b"last")
print("sent")
"""
# It sends until every buffer on the way is full.
FLOOD = """
import contextlib, socket
connection = socket.create_connection(("127.0.0.1", 8080), 0.5)
for _ in range(4):
    with contextlib.suppress(TimeoutError):
        while True:
            connection.send(bytes(1 << 20))
"""
AROUND_THE_PROXY = f"""
import errno, socket
try:
    socket.getaddrinfo("files.test", 80)
except socket.gaierror:
    print("no name")
for kind, port in (socket.SOCK_STREAM, 80), (socket.SOCK_DGRAM, 53):
    try:
        socket.socket(type=kind).connect(("{ADDRESS}", port))
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def notices(done):
    return [line for line in done.stderr.splitlines() if line.startswith("fumehood: ")]


class Grants(Machine):
    def test_connecting_as_the_first_act_works_every_time(self):
        self.serve(hello)
        self.serve(hello, 8080, "127.0.0.1")
        # bash connects by itself, long before curl would have loaded.
        script = r"""
            exec 3<> "/dev/tcp/127.0.0.1/${http_proxy##*:}" 4<> /dev/tcp/127.0.0.1/8080
            printf 'GET http://files.test/ HTTP/1.0\r\nHost: files.test\r\n\r\n' >&3
            printf 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n' >&4
            cat <&3; cat <&4"""
        for _ in range(20):
            flags = [*FILES, "--allow", "127.0.0.1:8080"]
            done = self.fumehood(flags, "bash", "-ec", script)
            self.assertIn("hello from files.test", done.stdout)
            self.assertIn("hello from localhost", done.stdout)

    def test_only_an_allowed_loopback_port_works_with_plain_curl(self):
        self.serve(hello, 8080, "127.0.0.1")
        other = self.serve(hello, 8081, "127.0.0.1")
        for grant in ("127.0.0.1:8080", "localhost:8080"):
            done = self.shell(
                ["--allow", grant],
                """curl -fsS 127.0.0.1:8080 localhost:8080
                curl -fs 127.0.0.1:8081 || curl -fs --noproxy '' 127.0.0.1:8081 ||
                    echo closed""",
            )
            self.assertEqual(
                done.stdout,
                "hello from 127.0.0.1:8080\nhello from localhost:8080\nclosed\n",
            )
        self.assertEqual(other.seen, [])

    def test_a_server_started_inside_works_with_plain_curl(self):
        outside = self.serve(hello, 8000, "127.0.0.1")
        curl = ["curl", "-fsS", "localhost:8000"]
        done = self.fumehood(FILES, "python3", "-c", SERVER, *curl)
        self.assertEqual(done.stdout, "listening\nhello from inside\n")
        self.assertEqual(outside.seen, [])

    def test_a_published_port_is_on_the_hosts_loopback_alone(self):
        server = ["python3", "-c", SERVER]
        run = self.background(self.binary, "run", "--publish", "8000", "--", *server)
        self.assertEqual(run.stdout.readline(), "listening\n")
        self.assertRaises(ConnectionRefusedError, self.connect, 8000, ADDRESS)
        reply = self.host("curl", "-fsS", "127.0.0.1:8000")
        self.assertEqual((reply, run.wait()), ("hello from inside\n", 0))
        self.assertRaises(ConnectionRefusedError, self.connect, 8000)

    def end_unnoticed(self, run):
        """Lets the command go on to its end while `fumehood run` is suspended."""
        run.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, run.pid, os.WSTOPPED)
        run.stdin.close()
        self.assertEqual(run.stdout.readline(), "sent\n")
        # Time for the end to be reported. If it is too short, the case is only easier.
        time.sleep(0.2)
        run.send_signal(signal.SIGCONT)
        self.assertEqual(run.wait(), 0)

    def test_the_last_reply_on_a_published_port_arrives(self):
        server = ["python3", "-c", LAST_REPLY]
        run = self.background(self.binary, "run", "--publish", "8000", "--", *server)
        self.assertEqual(run.stdout.readline(), "listening\n")
        client = self.connect(8000)
        self.assertEqual(run.stdout.readline(), "accepted\n")
        self.end_unnoticed(run)
        self.assertEqual(client.recv(100, socket.MSG_WAITALL), b"last")

    def test_the_last_bytes_to_a_granted_port_arrive(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 8080)))
        script = "echo ready; read; printf last > /dev/tcp/127.0.0.1/8080; echo sent"
        flags = ["--allow", "127.0.0.1:8080"]
        run = self.background(self.binary, "run", *flags, "--", "bash", "-c", script)
        self.assertEqual(run.stdout.readline(), "ready\n")
        self.end_unnoticed(run)
        listener.settimeout(5)
        with listener.accept()[0] as connection:
            self.assertEqual(connection.recv(100, socket.MSG_WAITALL), b"last")

    def test_a_peer_too_slow_for_the_last_bytes_is_reset_and_the_user_is_told(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 8080)))
        flags = ["--allow", "127.0.0.1:8080"]
        for ending, status, said in (
            ("", 0, "^fumehood: a connection was reset"),
            ("import os; os.kill(os.getpid(), 9)", 137, "^$"),
        ):
            done = self.fumehood(flags, "python3", "-c", FLOOD + ending, status=status)
            self.assertRegex(done.stderr, said)
            with listener.accept()[0] as peer, peer.makefile("rb") as stream:
                self.assertRaises(ConnectionResetError, stream.read)

    def test_publishing_a_port_that_is_taken_names_it(self):
        self.enterContext(socket.create_server(("127.0.0.1", 8000)))
        done = self.fumehood(["--publish", "8000"], "true", status=125)
        self.assertRegex(done.stderr, "publish.*8000.*in use")

    def test_deny_beats_a_wildcard_and_names_its_rule(self):
        server = self.serve(hello)
        flags = ["--deny", "ADMIN.files.test.", "--allow-private", "*.test"]
        done = self.shell(flags, "curl -fs files.test; curl -fs admin.files.test", 22)
        self.assertEqual(server.values("Host"), ["files.test"])
        (line,) = notices(done)
        self.assertRegex(line, "denied admin.files.test:80: .*deny admin.files.test")

    def test_a_denial_is_one_line_whose_flags_lead_to_the_host(self):
        server = self.serve_tls(hello)
        script = "curl -fs https://unlisted.test || curl -fs https://unlisted.test"
        flags = [*FILES, *self.trust]
        # That the name is private shows only once it may be resolved.
        for flag in ("--allow", "--allow-private"):
            (line,) = notices(self.shell(flags, script + " || exit 9", 9))
            self.assertRegex(
                line, f"denied unlisted.test:443: .+ add {flag} unlisted.test(,|$)"
            )
            flags += [flag, "unlisted.test"]
        self.assertEqual(server.seen, [])
        self.assertEqual(self.shell(flags, script).stdout, "hello from unlisted.test\n")

    def test_a_company_proxy_carries_every_path_and_keeps_its_password(self):
        secure, plain = self.serve_tls(hello), self.serve(hello)
        company = self.serve(company_proxy, 3128)
        url = f"http://staff:company-password@{ADDRESS}:3128"
        self.env |= {"https_proxy": url, "http_proxy": url}
        done = self.shell(
            [*BROKER, *FILES, *self.trust],
            """env > environment
            curl -fsS -H "X-Api-Key: $API_KEY" https://api.test https://files.test \
                http://files.test""",
        )
        self.assertEqual(done.stdout.count("hello from"), 3)
        self.assertEqual(secure.values("X-Api-Key")[0], self.key)
        credentials = "Basic " + base64.b64encode(b"staff:company-password").decode()
        self.assertEqual(company.values("Proxy-Authorization"), [credentials] * 3)
        for server in (secure, plain):
            self.assertFalse(any(server.values("Proxy-Authorization")))
        environment = (self.workspace / "environment").read_text()
        self.assertNotIn("company-password", environment)

    def test_a_company_proxy_is_given_the_checked_address_unless_it_must_resolve(self):
        self.serve_tls(hello)
        company = self.serve(company_proxy, 3128)
        self.env |= {"https_proxy": f"http://{ADDRESS}:3128"}
        for flags in ([], ["--upstream", "danger-resolving"]):
            self.shell([*FILES, *self.trust, *flags], "curl -fsS https://files.test")
        targets = [target for target, _ in company.seen]
        self.assertEqual(targets, [f"{ADDRESS}:443", "files.test:443"])

    def test_a_company_proxy_that_is_down_is_not_gone_around(self):
        server = self.serve(hello)
        url = f"http://{ADDRESS}:3128"
        self.env |= {"https_proxy": url, "http_proxy": url}
        done = self.shell(FILES, "curl -fs files.test", 22)
        self.assertEqual(server.seen, [])
        self.assertRegex(done.stderr, "files.test:80: .*proxy")
        self.shell([*FILES, "--upstream", "none"], "curl -fs files.test")

    def test_inside_there_is_no_resolver_and_no_route(self):
        self.serve(hello)
        for flags in ([], [*FILES, "--allow-private", f"{ADDRESS}:*"]):
            done = self.fumehood(flags, "python3", "-c", AROUND_THE_PROXY)
            self.assertEqual(done.stdout, "no name\nENETUNREACH\nENETUNREACH\n")

    def test_the_network_closes_when_the_caller_is_killed(self):
        started, ended = threading.Event(), threading.Event()

        def hang(request):
            started.set()
            try:
                request.rfile.read()
            finally:
                ended.set()

        server = self.serve(hang)
        script = f"curl -s files.test; curl -sm 5 files.test; curl -sm 5 --noproxy '*' {ADDRESS}"
        run = self.background(self.binary, "run", *FILES, "--", "sh", "-c", script)
        self.assertTrue(started.wait(PATIENCE))
        run.kill()
        self.assertTrue(ended.wait(PATIENCE))
        # The output ends only once nothing inside is left to hold it.
        run.stdout.read()
        self.assertEqual(len(server.seen), 1)
