// A git server over HTTPS and a package registry, on loopback, for what is in the working directory.
// It prints both ports, and adds each request to requests.log.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";

async function git(request, reply) {
  const input = await buffer(request);
  const depth = input.toString().match(/deepen \d+/) ?? "";
  fs.appendFileSync("requests.log", `git ${request.url} ${depth}\n`);
  const [path, query] = request.url.split("?");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: process.cwd(),
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"] ?? "",
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"] ?? "",
    PATH_INFO: path,
    QUERY_STRING: query ?? "",
  };
  const { stdout } = spawnSync("git", ["http-backend"], { env, input });
  const end = stdout.indexOf("\r\n\r\n");
  const lines = stdout.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  reply.writeHead(Number.parseInt(Status, 10), headers).end(stdout.subarray(end + 4));
}

// The file `fault`, if there is one, says how the download goes wrong.
function send(archive, fault, reply) {
  const how = fs.existsSync(fault) ? fs.readFileSync(fault, "utf8") : "";
  // Byte 4 is in gzip's time stamp, so the archive still unpacks.
  if (how === "changed") archive[4] ^= 1;
  if (how !== "cut" && how !== "stalled") return reply.end(archive);
  reply.setHeader("content-length", archive.length);
  reply.write(archive.subarray(0, 20), () => how === "cut" && reply.destroy());
}

function registry(request, reply) {
  fs.appendFileSync("requests.log", `registry ${request.url}\n`);
  const [, name, wantsArchive] = request.url.split("/");
  const directory = `packages/${name}`;
  if (!fs.existsSync(`${directory}/package`)) return reply.writeHead(404).end("{}");
  const archive = spawnSync("tar", ["-cz", "-C", directory, "package"]).stdout;
  if (wantsArchive) return send(archive, `${directory}/fault`, reply);
  const dist = {
    tarball: `http://${request.headers.host}/${name}/-/${name}-1.0.0.tgz`,
    integrity: `sha512-${createHash("sha512").update(archive).digest("base64")}`,
  };
  const version = { ...JSON.parse(fs.readFileSync(`${directory}/package/package.json`)), dist };
  reply.setHeader("content-type", "application/json");
  reply.end(
    JSON.stringify({ name, "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } }),
  );
}

const tls = { key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") };
const ports = [];
for (const server of [https.createServer(tls, git), http.createServer(registry)]) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  ports.push(server.address().port);
}
console.log(JSON.stringify(ports));
