"""One package, `demo`, as each ecosystem's registry serves it to those who have the token."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

URL = "https://files.test"
DEBIANS_MAVEN = Path("/usr/share/maven-repo")


def with_token(files, key):
    def answer(request):
        scheme, _, sent = (request.headers["Authorization"] or "").rpartition(" ")
        if scheme == "Basic":
            sent = base64.b64decode(sent).decode().partition(":")[2]
        if sent != key:
            return request.reply(b"", 401, [("WWW-Authenticate", 'Basic realm="demo"')])
        if request.path not in files:
            return request.reply(b"", 404)
        kind = "text/html" if request.path.endswith("/") else "application/octet-stream"
        return request.reply(files[request.path], headers=[("Content-Type", kind)])

    return answer


def as_bytes(contents):
    if isinstance(contents, dict):
        contents = json.dumps(contents)
    return contents.encode() if isinstance(contents, str) else contents


def tar(files, compression="gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(contents))
            archive.addfile(entry, io.BytesIO(as_bytes(contents)))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return packed.getvalue()


def pypi():
    wheel = zipped(
        {
            "demo.py": "ANSWER = 42\n",
            "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
            "demo-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "demo-1.dist-info/RECORD": "",
        }
    )
    link = f"/demo-1-py3-none-any.whl#sha256={hashlib.sha256(wheel).hexdigest()}"
    page = f'<!DOCTYPE html><a href="{link}">demo-1-py3-none-any.whl</a>'
    return {"/simple/demo/": as_bytes(page), "/demo-1-py3-none-any.whl": wheel}


def conda():
    index = {
        "name": "demo",
        "version": "1",
        "build": "0",
        "build_number": 0,
        "depends": [],
    }
    index |= {"noarch": "generic", "subdir": "noarch"}
    files = {
        "info/index.json": index,
        "info/files": "lib/demo.py\n",
        "lib/demo.py": "ANSWER = 42\n",
    }
    package = tar(files, "bz2")
    record = index | {
        "sha256": hashlib.sha256(package).hexdigest(),
        "size": len(package),
    }
    return {
        "/conda/noarch/repodata.json": as_bytes(
            {"packages": {"demo-1-0.tar.bz2": record}}
        ),
        "/conda/noarch/demo-1-0.tar.bz2": package,
    }


def npm():
    manifest = {
        "name": "@corp/demo",
        "version": "1.0.0",
        "scripts": {"postinstall": "exit 1"},
    }
    package = tar(
        {"package/package.json": manifest, "package/index.js": "exports.answer = 42"}
    )
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    version = manifest | {
        "dist": {"tarball": f"{URL}/npm/demo.tgz", "integrity": integrity}
    }
    page = {
        "name": "@corp/demo",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": version},
    }
    pages = dict.fromkeys(["/npm/@corp%2fdemo", "/npm/@corp%2Fdemo"], as_bytes(page))
    return pages | {"/npm/demo.tgz": package}


def go():
    module = "module corp.test/demo\n"
    source = {"go.mod": module, "demo.go": "package demo\nconst Answer = 42\n"}
    files = {
        "list": "v1.0.0\n",
        "v1.0.0.info": {"Version": "v1.0.0"},
        "v1.0.0.mod": module,
        "v1.0.0.zip": zipped(
            {f"corp.test/demo@v1.0.0/{name}": text for name, text in source.items()}
        ),
    }
    return {f"/go/corp.test/demo/@v/{name}": as_bytes(it) for name, it in files.items()}


def cargo():
    crate = tar(
        {
            "demo-1.0.0/Cargo.toml": '[package]\nname = "demo"\nversion = "1.0.0"\nedition = "2021"\n',
            "demo-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;\n",
        }
    )
    entry = {"name": "demo", "vers": "1.0.0", "deps": [], "features": {}}
    return {
        "/cargo/config.json": as_bytes({"dl": f"{URL}/crates", "auth-required": True}),
        "/cargo/de/mo/demo": as_bytes(
            entry | {"cksum": hashlib.sha256(crate).hexdigest()}
        ),
        "/crates/demo/1.0.0/download": crate,
    }


def maven():
    """It has the plugins and JUnit too, from Debian's packages."""
    pom = """<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId>
        <artifactId>demo</artifactId><version>1</version></project>"""
    files = {
        "/maven/corp/demo/1/demo-1.pom": as_bytes(pom),
        "/maven/corp/demo/1/demo-1.jar": zipped({"answer": "42"}),
    }
    for path in DEBIANS_MAVEN.rglob("*"):
        if path.is_file():
            files[f"/maven/{path.relative_to(DEBIANS_MAVEN)}"] = path.read_bytes()
    return files | {
        f"{path}.sha1": as_bytes(hashlib.sha1(contents).hexdigest())
        for path, contents in files.items()
    }


def maven_plugin(name):
    versions = (DEBIANS_MAVEN / "org/apache/maven/plugins" / name).iterdir()
    version = max(path.name for path in versions)
    return (
        f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"
    )


def tarball():
    return {"/demo.tar.gz": tar({"demo.h": "#define ANSWER 42\n"})}
