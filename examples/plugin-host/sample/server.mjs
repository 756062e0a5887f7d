// The sample's server. It can read the project, and write only to its home directory.

import { appendFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { json } from "node:stream/consumers";

const NOTES = `${homedir()}/notes.jsonl`;

function notes() {
  const lines = existsSync(NOTES) ? readFileSync(NOTES, "utf8").split("\n") : [];
  return lines.filter(Boolean).map((/** @type {string} */ line) => JSON.parse(line));
}

/** @type {Record<string, (body: any) => unknown>} */
const ROUTES = {
  "GET /notes": notes,
  "POST /notes": ({ text }) => {
    appendFileSync(NOTES, `${JSON.stringify(String(text))}\n`);
    return notes();
  },
  "POST /files": ({ path }) => {
    /** @type {{name: string, isDirectory(): boolean}[]} */
    const entries = readdirSync(path, { withFileTypes: true });
    const shown = entries.filter((entry) => !entry.name.startsWith("."));
    return shown.map((entry) => entry.name + (entry.isDirectory() ? "/" : ""));
  },
};

/**
 * @param {{method: string, url: string}} request
 * @param {{writeHead(status: number, headers: object): {end(body: string): void}}} reply
 */
async function answer(request, reply) {
  /** @type {(status: number, value: unknown) => void} */
  const send = (status, value) => {
    reply.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
  };
  const route = ROUTES[`${request.method} ${request.url}`];
  if (!route) return send(404, { error: "there is no such route" });
  try {
    send(200, route(request.method === "POST" ? await json(request) : undefined));
  } catch (error) {
    send(400, { error: String(error) });
  }
}

const server = createServer(answer).listen(0, "127.0.0.1", () => {
  console.log(JSON.stringify({ ready: true, port: server.address().port }));
});
