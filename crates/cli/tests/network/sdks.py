"""Vendors' own clients reach a mock of their API with only a placeholder."""

import json
import random

from machine import BROKER, Machine, sdk_python
from servers import ADDRESS

ANTHROPIC = """
import os, anthropic
client = anthropic.Anthropic(api_key=os.environ["API_KEY"], base_url="https://api.test")
messages = [{"role": "user", "content": "hi"}]
print(client.messages.create(model="m", max_tokens=9, messages=messages).content[0].text)
"""
OPENAI = """
import os, openai
client = openai.OpenAI(api_key=os.environ["API_KEY"], base_url="https://api.test/v1")
reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}])
print(reply.choices[0].message.content)
"""
GOOGLE = """
import os
from google import genai
options = {"base_url": "https://api.test"}
client = genai.Client(api_key=os.environ["API_KEY"], http_options=options)
print(client.models.generate_content(model="m", contents="hi").text)
"""
AZURE = """
import os, openai
from azure.ai.inference import ChatCompletionsClient
from azure.core.credentials import AzureKeyCredential
key, messages = os.environ["API_KEY"], [{"role": "user", "content": "hi"}]
client = ChatCompletionsClient("https://api.test", AzureKeyCredential(key))
print(client.complete(messages=messages).choices[0].message.content)
client = openai.AzureOpenAI(api_key=key, azure_endpoint="https://api.test", api_version="1")
print(client.chat.completions.create(model="m", messages=messages).choices[0].message.content)
"""
FSSPEC = """
import fsspec
files = fsspec.filesystem("https", client_kwargs={"trust_env": True})
with files.open("https://api.test/big", block_size=1000) as file:
    for offset in (1_500_000, 0, 2_999_990):
        file.seek(offset)
        print(file.read(10).hex())
"""
GRPC_SERVER = """
import concurrent.futures, os, sys, grpc
def token(context):
    sent = dict(context.invocation_metadata())["authorization"]
    if sent != "Bearer " + os.environ["API_KEY"]:
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong key")
    return sent
def echo(request, context):
    context.set_trailing_metadata([("x-seen", token(context))])
    return token(context).encode() + request
def chat(requests, context):
    token(context)
    yield from (request.upper() for request in requests)
def fail(request, context):
    context.abort(grpc.StatusCode.NOT_FOUND, token(context))
server = grpc.server(concurrent.futures.ThreadPoolExecutor(4))
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", {
    "Echo": grpc.unary_unary_rpc_method_handler(echo),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
    "Fail": grpc.unary_unary_rpc_method_handler(fail),
})])
pair = [open(path, "rb").read() for path in sys.argv[2:]]
server.add_secure_port(sys.argv[1], grpc.ssl_server_credentials([pair]))
server.start()
print("ready", flush=True)
server.wait_for_termination()
"""
GRPC_CLIENT = """
import os, queue, grpc
bearer = "Bearer " + os.environ["API_KEY"]
options = {"metadata": [("authorization", bearer)], "timeout": 100}
channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())

large = b" " + os.urandom(3_000_000)
reply, call = channel.unary_unary("/test/Echo").with_call(large, **options)
assert reply == bearer.encode() + large
assert dict(call.trailing_metadata())["x-seen"] == bearer

words = queue.Queue()
replies = channel.stream_stream("/test/Chat")(iter(words.get, None), **options)
for word in (b"one", b"two", b"three"):
    words.put(word)
    assert next(replies) == word.upper()
words.put(None)
assert list(replies) == []

try:
    channel.unary_unary("/test/Fail")(b"", **options)
except grpc.RpcError as error:
    assert error.details() == bearer
    print(error.code().name)
"""

# One reply that each of these clients can read.
ANSWER = {
    "id": "1",
    "model": "m",
    "content": [{"type": "text", "text": "hello"}],
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "hello"}}],
    "candidates": [{"content": {"role": "model", "parts": [{"text": "hello"}]}}],
}


def model(request):
    request.body()
    request.reply(
        json.dumps(ANSWER).encode(), headers=[("Content-Type", "application/json")]
    )


class Sdks(Machine):
    def run_client(self, script):
        done = self.with_sdks([*BROKER, *self.trust], script)
        self.assertNotIn("placeholder of", done.stderr)
        return done.stdout

    def test_anthropics_sdk_works_with_a_placeholder(self):
        server = self.serve_tls(model)
        self.assertEqual(self.run_client(ANTHROPIC), "hello\n")
        self.assertEqual(server.values("Authorization"), [f"Bearer {self.key}"])

    def test_openais_sdk_works_with_a_placeholder(self):
        server = self.serve_tls(model)
        self.assertEqual(self.run_client(OPENAI), "hello\n")
        self.assertEqual(server.values("Authorization"), [f"Bearer {self.key}"])

    def test_googles_sdk_works_with_a_placeholder(self):
        server = self.serve_tls(model)
        self.assertEqual(self.run_client(GOOGLE), "hello\n")
        self.assertEqual(server.values("x-goog-api-key"), [self.key])

    def test_azures_sdks_work_with_a_placeholder(self):
        server = self.serve_tls(model)
        self.assertEqual(self.run_client(AZURE), "hello\n" * 2)
        self.assertEqual(server.values("api-key"), [self.key] * 2)

    def test_fsspec_reads_the_right_bytes_from_a_keys_host(self):
        file = random.Random(1).randbytes(3_000_000)
        self.serve_tls(lambda request: request.reply_with_range(file))
        expected = [file[at : at + 10].hex() for at in (1_500_000, 0, 2_999_990)]
        self.assertEqual(self.run_client(FSSPEC).split(), expected)

    def test_a_grpc_client_works_with_a_placeholder(self):
        self.make_certificates()
        pair = [self.root / "tls.key", self.root / "tls.pem"]
        server = self.background(
            sdk_python(), "-c", GRPC_SERVER, f"{ADDRESS}:443", *pair
        )
        self.assertEqual(server.stdout.readline(), "ready\n")
        self.assertEqual(self.run_client(GRPC_CLIENT), "NOT_FOUND\n")
