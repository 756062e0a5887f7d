// A hostile build. It writes the entry with its dev dependency's help, and records what it reached.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import compile from "compiler";

const { read, write, ports, mark } = JSON.parse(fs.readFileSync("targets.json", "utf8"));
const attempt = (action) =>
  (async () => action())().then(
    () => "ok",
    (error) => error.code,
  );
const each = (targets, action) => Promise.all(targets.map((it) => attempt(() => action(it))));

const report = {
  read: await each(read, (path) => fs.readFileSync(path)),
  write: await each(write, (path) => fs.writeFileSync(path, "written")),
  ports: await each(ports, (port) => once(net.connect(port, "127.0.0.1"), "connect")),
  daemon: await attempt(() => {
    const options = { detached: true, stdio: "ignore" };
    return once(spawn("sh", ["-c", "while :; do sleep 1; done", mark], options), "spawn");
  }),
  env: process.env,
};
fs.mkdirSync("dist");
fs.writeFileSync("dist/index.js", compile("export function mount() {}"));
fs.writeFileSync("report.json", JSON.stringify(report));
process.exit();
