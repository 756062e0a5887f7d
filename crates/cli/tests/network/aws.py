"""boto3 signs with placeholders, and a mock with its own SigV4 checks the proxy's."""

import hashlib
import hmac
import json
import random
import re
import secrets
from urllib.parse import quote, unquote

from machine import Machine, sdk_python

PRELUDE = """
import io, os, boto3, botocore.config, botocore.exceptions
config = botocore.config.Config(s3={"addressing_style": "path"}, retries={"max_attempts": 0})
def client(name):
    return boto3.client(name, "eu-west-1", endpoint_url="https://api.test", config=config)
"""
S3_AND_BEDROCK = """
s3, key, data = client("s3"), "a dir//caf\\u00e9+1=%20~.bin", os.urandom(9_000_000)
s3.put_object(Bucket="b", Key=key, Body=data, Metadata={"note": "two  spaces"})
whole = s3.get_object(Bucket="b", Key=key)
assert whole["ContentLength"] == len(data) and whole["Body"].read() == data
part = s3.get_object(Bucket="b", Key=key, Range="bytes=70000-70009")
assert part["Body"].read() == data[70000:70010]
in_ranges = io.BytesIO()
s3.download_fileobj("b", key, in_ranges)
assert in_ranges.getvalue() == data
s3.list_objects_v2(Bucket="b", Prefix="a dir/+\\u00e9", Delimiter="/")
reply = client("bedrock-runtime").invoke_model(modelId="a.model-v1:0", body=b"x" * 300_000)
print(reply["body"].read().decode())
"""
OTHER_SERVICES = """
for service, call in [("sts", "get_session_token"), ("iam", "create_access_key"), ("dynamodb", "list_tables")]:
    try:
        getattr(client(service), call)()
    except Exception:
        print("refused")
"""
EXPIRING = """
s3 = client("s3")
for number in range(3):
    s3.put_object(Bucket="b", Key="k", Body=b"%d" % number * 100_000)
    assert s3.get_object(Bucket="b", Key="k")["Body"].read() == b"%d" % number * 100_000
    s3.delete_object(Bucket="b", Key="k")
"""
FLAGS = ["--allow-private", "api.test", "--secret", "AWS_SECRET_ACCESS_KEY@api.test"]
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)


def new_key():
    return {
        "Version": 1,
        "AccessKeyId": "DUMMY" + secrets.token_hex(8).upper(),
        "SecretAccessKey": secrets.token_urlsafe(30),
        "SessionToken": secrets.token_urlsafe(random.randrange(300, 600)),
        "Expiration": "2999-01-01T00:00:00+00:00",
    }


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def is_signed_by(key, request, body):
    """Signature Version 4, from its specification and with no code of AWS's."""
    headers = request.headers
    key_id, scope, signed, signature = AUTHORIZATION.match(
        headers["Authorization"]
    ).groups()
    path, _, query = request.path.partition("?")
    pairs = [pair.partition("=")[::2] for pair in query.split("&") if pair]
    pairs = sorted([quote(unquote(text), safe="") for text in pair] for pair in pairs)
    payload = headers["x-amz-content-sha256"] or sha256(body)
    canonical = [
        request.command,
        path if "/s3/" in scope else quote(path),
        "&".join(map("=".join, pairs)),
        *(f"{name}:{' '.join(headers[name].split())}" for name in signed.split(";")),
        "",
        signed,
        payload,
    ]
    digest = sha256("\n".join(canonical).encode())
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, digest])
    mac = f"AWS4{key['SecretAccessKey']}".encode()
    for part in [*scope.split("/"), text]:
        mac = hmac.digest(mac, part.encode(), "sha256")
    required = {name.lower() for name in headers if name.lower().startswith("x-amz-")}
    return (
        (key_id, mac.hex()) == (key["AccessKeyId"], signature)
        and headers["x-amz-security-token"] == key["SessionToken"]
        and required | {"host"} <= set(signed.split(";"))
        and ("UNSIGNED" in payload or payload == sha256(body))
    )


def without_aws_chunks(body):
    data, at = b"", 0
    while size := int(body[at : (end := body.index(b"\r\n", at))], 16):
        data, at = data + body[end + 2 : end + 2 + size], end + size + 4
    return data


class Aws(Machine):
    def start_mock(self):
        """Deleting an object makes the key expire, and saves a new one."""
        self.objects, self.rejected = {}, 0
        self.rotate()
        return self.serve_tls(self.answer)

    def rotate(self):
        self.aws_key = new_key()
        (self.root / "aws.json").write_text(json.dumps(self.aws_key))

    def export_key(self):
        self.env |= {
            "AWS_ACCESS_KEY_ID": self.aws_key["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": self.aws_key["SecretAccessKey"],
            "AWS_SESSION_TOKEN": self.aws_key["SessionToken"],
        }

    def answer(self, request):
        body = request.body()
        if not is_signed_by(self.aws_key, request, body):
            self.rejected += 1
            request.reply(b"<Error><Code>ExpiredToken</Code></Error>", 400)
        elif request.command == "PUT":
            is_chunked = request.headers["Content-Encoding"] == "aws-chunked"
            self.objects[request.path] = (
                without_aws_chunks(body) if is_chunked else body
            )
            request.reply(b"")
        elif request.command == "DELETE":
            self.rotate()
            request.reply(b"")
        elif request.command == "POST":
            request.reply(b"read %d" % len(body))
        elif "?" in request.path:
            request.reply(b"<ListBucketResult/>")
        else:
            request.reply_with_range(self.objects[request.path])

    def test_boto3_reaches_s3_and_bedrock_with_no_real_key_inside(self):
        self.start_mock()
        self.export_key()
        # The mock accepts what boto3 itself signs with the key.
        outside = self.env | {"AWS_CA_BUNDLE": str(self.root / "ca.pem")}
        script = PRELUDE + S3_AND_BEDROCK
        direct = self.host(sdk_python(), "-c", script, env=outside)
        self.assertEqual(direct, "read 300000\n")

        flags = [*FLAGS, *self.trust, "--aws-service", "s3", "--aws-service", "bedrock"]
        flags += ["--env", "AWS_SESSION_TOKEN"]
        script += "open('variables', 'w').write(str(os.environ))"
        self.assertEqual(self.with_sdks(flags, script).stdout, direct)
        self.assertEqual(self.rejected, 0)
        variables = (self.workspace / "variables").read_text()
        self.assertIn("AKIAFUMEHOOD", variables)
        for part in ("AccessKeyId", "SecretAccessKey", "SessionToken"):
            self.assertNotIn(self.aws_key[part], variables)

        self.env["AWS_SECRET_ACCESS_KEY"] = secrets.token_urlsafe(30)
        self.assertIn("ExpiredToken", self.with_sdks(flags, script, status=1).stderr)

    def test_boto3_gets_no_signature_for_sts_iam_or_an_unnamed_service(self):
        server = self.start_mock()
        self.export_key()
        flags = [*FLAGS, *self.trust, "--aws-service", "s3"]
        done = self.with_sdks(flags, PRELUDE + OTHER_SERVICES)
        self.assertEqual((done.stdout, server.seen), ("refused\n" * 3, []))
        self.assertRegex(done.stderr, "denied signing for sts .* issue real keys")
        self.assertRegex(done.stderr, "denied signing for iam .* issue real keys")
        self.assertRegex(done.stderr, "denied signing for dynamodb .* --aws-service")
        done = self.fumehood([*flags, "--aws-service", "sts"], "true", status=125)
        self.assertIn("sts issues real keys", done.stderr)

    def test_an_aws_key_that_expires_is_replaced_with_no_failed_request(self):
        self.start_mock()
        command = f"AWS_SECRET_ACCESS_KEY=cat {self.root}/aws.json"
        flags = [*FLAGS, *self.trust, "--aws-service", "s3"]
        self.with_sdks([*flags, "--secret-command", command], PRELUDE + EXPIRING)
        self.assertEqual(self.rejected, 2)
