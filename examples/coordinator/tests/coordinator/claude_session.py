"""Runs Claude Code against a scripted model, and prints the model's last request.

Start it in a new network namespace. Arguments: the binary, then a JSON list of
[tool, input] calls, in which IDENTITY stands for the options that the hook gave the model.
"""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLAUDE, CALLS = sys.argv[1], json.loads(sys.argv[2])
requests = []


def next_block(request):
    """The next scripted call, or a closing word."""
    text = json.dumps(request["messages"])
    done = text.count('"type": "tool_result"')
    if not request.get("tools") or done >= len(CALLS):
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    name, arguments = CALLS[done]
    identity = re.search(r"--session s-\w+ --generation g-\w+", text)
    arguments = json.dumps(arguments).replace(
        "IDENTITY", identity[0] if identity else ""
    )
    block = {"type": "tool_use", "id": f"toolu_{done}", "name": name, "input": {}}
    return block, {"type": "input_json_delta", "partial_json": arguments}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.split("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        if request.get("tools"):
            requests.append(request)
        block, delta = next_block(request)
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{len(requests)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [],
            "usage": usage,
        }
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event, fields in [
            ("message_start", {"message": message}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": stop}, "usage": usage}),
            ("message_stop", {}),
        ]:
            data = json.dumps({"type": event, **fields})
            self.wfile.write(f"event: {event}\ndata: {data}\n\n".encode())

    def log_message(self, *_):
        pass


def bring_up_loopback():
    with open("/proc/self/net/route") as routes:
        assert len(routes.readlines()) <= 1, "this is not an empty network namespace"
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


bring_up_loopback()
server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
session = subprocess.run(
    [CLAUDE, "-p", "Carry on.", "--permission-mode", "acceptEdits"],
    env={
        "HOME": os.environ["HOME"],
        "PATH": "/usr/bin:/bin",
        "TMPDIR": os.environ["HOME"],
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "COORDINATOR_PARTICIPANT": "bob",
        "COORDINATOR_BUDGET": "1000000",
    },
    stdin=subprocess.DEVNULL,
    capture_output=True,
    timeout=120,
    check=False,
)
assert session.returncode == 0, session
print(json.dumps(requests[-1]["messages"]))
