"""An HTTP server that records what it is asked, and can act as a company's proxy."""

import select
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Private and not loopback, which the proxy treats apart.
ADDRESS = "10.77.0.1"


def hello(request):
    request.reply(f"hello from {request.headers['Host']}\n".encode())


def static(files):
    def answer(request):
        found = request.path in files
        request.reply(files.get(request.path, b""), 200 if found else 404)

    return answer


def company_proxy(request):
    """Whatever it is asked for, it connects only to the test's own address."""
    if request.command != "CONNECT":
        return hello(request)
    port = int(request.path.rpartition(":")[2])
    request.close_connection = True
    with socket.create_connection((ADDRESS, port)) as server:
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        other = {server: request.connection, request.connection: server}
        try:
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return None
                other[source].sendall(data)
        except ConnectionError:
            return None


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        self.server.answer(self)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = do_GET

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def reply_with_range(self, file):
        if not self.headers["Range"]:
            return self.reply(file, headers=[("Accept-Ranges", "bytes")])
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        part = file[int(first) : int(last or len(file)) + 1]
        served = f"bytes {first}-{int(first) + len(part) - 1}/{len(file)}"
        return self.reply(part, 206, [("Content-Range", served)])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, address, answer, tls):
        super().__init__(address, Request)
        self.answer, self.tls, self.seen = answer, tls, []

    def finish_request(self, request, address):
        try:
            with self.tls.wrap_socket(request, True) if self.tls else request as stream:
                super().finish_request(stream, address)
        except OSError:
            pass  # Clients hang up as they please; the tests judge what they received.

    def values(self, header):
        return [headers[header] for _, headers in self.seen]
