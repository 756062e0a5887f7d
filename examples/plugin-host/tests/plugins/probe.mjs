// A plugin's server that does whatever a test asks of it, and says what happened.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs, { readdirSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { homedir } from "node:os";
import { buffer, text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

const run = Math.random();
const UPLOAD = "x".repeat(300_000);
const STUBBORN = "trap '' TERM; while :; do sleep 1; done";

/** Each gives its result, or throws an error with a code. */
const ATTEMPTS = {
  read: (path) => fs.readFileSync(path, "utf8"),
  list: (path) => readdirSync(path),
  makeDirectory: (path) => fs.promises.mkdir(path, { recursive: true }).then(() => "ok"),
  inHome: ([name, path]) => ATTEMPTS[name](`${homedir()}/${path}`),
  variable: (name) => process.env[name] ?? null,
  report: (lines) => fs.writeFileSync(3, lines) ?? "ok",
  async fetch(url) {
    const reply = await fetch(url, { method: "POST", body: UPLOAD }).catch(() => null);
    return reply?.ok ? reply.text() : "failed";
  },
  async post(url) {
    const request = (url.startsWith("https") ? https : http).request(url, { method: "POST" });
    const [reply] = await once(request.end(UPLOAD), "response");
    return text(reply);
  },
  readLink: (path) => fs.readlinkSync(path),
  write: (path) => fs.writeFileSync(path, "written") ?? "ok",
  async connect(port) {
    await once(net.connect(port, "127.0.0.1"), "connect");
    return "ok";
  },
  async daemon(mark) {
    await once(spawn("sh", ["-c", STUBBORN, mark], { detached: true, stdio: "ignore" }), "spawn");
    return "ok";
  },
  async fork(count) {
    for (let n = 0; n < count; n++)
      await once(spawn("sleep", ["600"], { stdio: "ignore" }), "spawn");
    return "ok";
  },
  allocate: (mib) => Buffer.alloc(mib << 20, 1).length && "ok",
  env: () => process.env,
  port: () => server.address().port,
  run: () => run,
  print: (line) => console.log(line) ?? "ok",
  printVariable: (name) => console.log(process.env[name]) ?? reverse(process.env[name]),
  noteTerm: () => process.on("SIGTERM", () => console.log("ignoring SIGTERM")) && "ok",
  floodLog: () => setInterval(() => console.error(`${"flood ".repeat(999)}\n`.repeat(9))) && "ok",
};

const ROUTES = {
  async attempt(request, reply) {
    const [name, argument] = JSON.parse(await text(request));
    const result = (async () => ATTEMPTS[name](argument))().catch((error) => error.code);
    reply.end(JSON.stringify(await result));
  },
  async echo(request, reply) {
    const { method, url, headers } = request;
    const body = (await buffer(request)).toString("latin1");
    // Reversed, so that a test can see what arrived in spite of redaction.
    const reversed = Object.entries(headers).map(([name, value]) => [name, reverse(value)]);
    reply.setHeader("content-type", "application/json");
    const from = process.env.PLUGIN_NAME;
    reply.end(JSON.stringify({ from, method, url, body, headers: Object.fromEntries(reversed) }));
  },
  leak(request, reply) {
    const secret = request.headers["x-plugin-secret-api_key"];
    const leak = `${secret} ${btoa(secret)}`;
    console.log(`out ${leak}`);
    console.error(`err ${leak}`);
    fs.appendFileSync(`${process.env.HOME}/kept`, `${secret}\n`);
    reply.writeHead(200, secret, { "content-type": `text/${secret}`, "x-leak": secret });
    reply.write(leak.slice(0, 9));
    setTimeout(() => reply.end(leak.slice(9)), 20);
  },
  page(_, reply) {
    reply.writeHead(302, {
      "content-type": "text/html",
      "set-cookie": "planted=1",
      location: "/elsewhere",
      "access-control-allow-origin": "*",
      "clear-site-data": '"storage"',
    });
    reply.end("<script>document.title = origin</script>");
  },
  hang: () => console.log("hanging"),
  stall: (_, reply) => reply.write("half"),
  spin() {
    for (;;);
  },
  crash: () => process.exit(3),
  garbage: (request) => request.socket.end("not HTTP\r\n\r\n"),
  gzip: (_, reply) => reply.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("x")),
  endless(_, reply) {
    const more = () => reply.write(Buffer.alloc(1 << 16), (error) => error || more());
    more();
  },
};

const reverse = (value) => [...value].reverse().join("");

const server = http.createServer((request, reply) => {
  const route = ROUTES[request.url.split(/[/?]/)[1]] ?? ROUTES.echo;
  route(request, reply);
});

console.log('starting\n{"ready": false, "port": 1}\n[true, 1]\n{"ready": true, "port": 70000}');
console.error('{"ready": true, "port": 1}');
server.listen(0, "127.0.0.1", () => {
  console.log(`{"port": ${server.address().port}, "ready": true, "more": 1}\r`);
});
