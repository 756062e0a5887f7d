"""GitHub and a model, over TLS: python3 mocks.py ADDRESS DIRECTORY

DIRECTORY has `mock.crt`, `mock.key`, and `repo` with the branches `main` and `change`.
Each review that is posted becomes a line of `reviews` there.
"""

import json
import os
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL_KEY = "a-dummy-key-that-only-this-model-takes"
FINDING = {
    "path": "a.py",
    "line": 1,
    "start_line": None,
    "severity": "high",
    "category": "security",
    "title": "Runs its input",
    "body": "Ask @ada.",
    "suggestion": None,
}


def git(*arguments, given=b""):
    environment = {"PATH": os.environ["PATH"], "GIT_PROTOCOL": "version=2"}
    command = ["git", "-C", "repo", *arguments]
    return subprocess.check_output(command, input=given, env=environment)


def pull_request():
    def branch(name):
        return {"ref": name, "sha": git("rev-parse", name).decode().strip()}

    return {
        "state": "open",
        "title": "A change",
        "base": branch("main"),
        "head": branch("change"),
        "updated_at": "2026-01-01T00:00:00Z",
        "changed_files": 1,
    }


def turn(request):
    """It reads a file, and then answers with whether it got the file's text."""
    said = json.dumps(request["messages"])
    number = said.count('"tool_use_id"')
    summary = (
        "Read the checkout." if "only_in_the_checkout" in said else "Read nothing."
    )
    calls = [
        ("Read", {"file_path": "helper.py"}),
        ("StructuredOutput", {"summary": summary, "findings": [FINDING]}),
    ]
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if number < len(calls):
        name, arguments = calls[number]
        block = {"type": "tool_use", "id": f"call_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{number}", "role": "assistant", "content": [], "usage": usage}
    reason = "tool_use" if number < len(calls) else "end_turn"
    events = [
        {"type": "message_start", "message": message | {"model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        pack = ["upload-pack", "--stateless-rpc"]
        match [self.command, *self.path.split("?")[0].split("/")[1:]]:
            case ["GET", *_, "info", "refs"]:
                kind = "application/x-git-upload-pack-advertisement"
                self.reply(git(*pack, "--advertise-refs", "."), kind)
            case ["POST", *_, "git-upload-pack"]:
                kind = "application/x-git-upload-pack-result"
                self.reply(git(*pack, ".", given=body), kind)
            case ["POST", *_, "access_tokens"]:
                self.reply_json({"token": "a-dummy-installation-token"})
            case ["GET", *_, "pulls", _]:
                self.reply_json(pull_request())
            case ["GET", *_, "files"]:
                patch = "@@ -0,0 +1 @@\n+eval(input())"
                self.reply_json([{"filename": "a.py", "patch": patch}])
            case ["POST", *_, number, "reviews"]:
                with open("reviews", "a") as reviews:
                    print(number, body.decode(), file=reviews)
                self.reply_json({})
            case ["POST", "v1", "messages"] if self.headers["x-api-key"] == MODEL_KEY:
                self.reply(turn(json.loads(body)).encode(), "text/event-stream")
            case _:
                self.send_error(404)

    do_POST = do_GET

    def reply_json(self, value):
        self.reply(json.dumps(value).encode(), "application/json")

    def reply(self, body, kind):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


os.chdir(sys.argv[2])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("mock.crt", "mock.key")
server = ThreadingHTTPServer((sys.argv[1], 8443), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
