"""A scripted model for Claude Code and Codex, in a network namespace with no route out.

A script is a list of [cue, tool, input]. The model makes its next call once the conversation
matches that call's cue, and until then ends its turn. In an input, PROGRAM and IDENTITY stand for the
name and options that the hook gave the model, and MESSAGE for the id of the latest framed message.
"""

import fcntl
import json
import re
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_call(script, conversation, done):
    if done >= len(script) or not re.search(script[done][0], conversation):
        return None
    _, tool, arguments = script[done]
    text = json.dumps(arguments)
    for name, pattern in [
        ("PROGRAM", r"(?<=run `)\S+(?= VERB)"),
        ("IDENTITY", r"--session s-\w+ --generation g-\w+"),
        ("MESSAGE", r'(?<=\\nid: \\")m-\w+'),
    ]:
        text = text.replace(name, ["", *re.findall(pattern, conversation)][-1])
    return tool, json.loads(text)


def claude_events(call, number):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Idle."}
    if call:
        block = {
            "type": "tool_use",
            "id": f"toolu_{number}",
            "name": call[0],
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    message |= {"model": "scripted", "content": [], "usage": usage}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": stop, "usage": usage}),
        ("message_stop", {}),
    ]


def codex_events(call, number):
    item = {"type": "message", "role": "assistant", "id": f"msg_{number}"}
    item["content"] = [{"type": "output_text", "text": "Idle."}]
    if call:
        # Its default model reaches every tool from JavaScript.
        source = f"text(await tools.{call[0]}({json.dumps(call[1])}))"
        item = {"type": "custom_tool_call", "call_id": f"call_{number}"}
        item |= {"name": "exec", "input": source}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        ("response.output_item.done", {"item": item}),
        ("response.completed", {"response": {"id": f"r{number}", "usage": usage}}),
    ]


class Model(ThreadingHTTPServer):
    def __init__(self, port, script):
        super().__init__(("127.0.0.1", port), Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        self.before_replying = lambda: None
        # The latest conversation, how many calls in it have results, and whether it then ended its turn.
        self.conversation, self.done, self.idle = [], 0, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def has_finished(self):
        return self.idle and self.done == len(self.script)

    def reply(self, request):
        self.before_replying()
        self.requests += 1
        is_claude = "messages" in request
        conversation = request["messages" if is_claude else "input"]
        text, call = json.dumps(conversation), None
        # Clients also ask for titles and suggestions, without the hooks' words or without tools.
        if (request.get("tools") or not is_claude) and "SUGGESTION MODE" not in text:
            done = len(re.findall(r'"type": "(tool_result|\w+_call_output)"', text))
            if "can reach you as" in text:
                call = next_call(self.script, text, done)
                self.conversation, self.done, self.idle = conversation, done, not call
        return (claude_events if is_claude else codex_events)(call, self.requests)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.split("?")[0] not in ["/v1/messages", "/v1/responses"]:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event, fields in self.server.reply(request):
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
