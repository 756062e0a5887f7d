// A plugin's server with a WebSocket at /ws. It says what its handshake held, and then echoes.

import { createHash } from "node:crypto";
import http from "node:http";

const [TEXT, CLOSE] = [1, 8];

function frame(opcode, payload) {
  const { length } = payload;
  const head = Buffer.alloc(length < 126 ? 2 : length < 65536 ? 4 : 10);
  head[0] = 0x80 | opcode;
  head[1] = { 2: length, 4: 126, 10: 127 }[head.length];
  if (head.length > 2)
    head.writeUIntBE(length, head.length === 4 ? 2 : 4, head.length === 4 ? 2 : 6);
  return Buffer.concat([head, payload]);
}

/** The first whole frame, with what follows it. */
function parse(bytes) {
  const short = bytes[1] & 0x7f;
  const start = { 126: 8, 127: 14 }[short] ?? 6;
  if (bytes.length < start) return;
  const length = start === 6 ? short : bytes.readUIntBE(start === 8 ? 2 : 4, start === 8 ? 2 : 6);
  if (bytes.length < start + length) return;
  const payload = bytes
    .subarray(start, start + length)
    .map((it, n) => it ^ bytes[start - 4 + (n % 4)]);
  return { opcode: bytes[0] & 0xf, payload, rest: bytes.subarray(start + length) };
}

const server = http.createServer().on("upgrade", ({ url, headers }, socket) => {
  const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  socket.write(
    "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: websocket\r\nset-cookie: planted=1\r\n" +
      `sec-websocket-accept: ${createHash("sha1").update(key).digest("base64")}\r\n\r\n`,
  );
  const secret = headers["x-plugin-secret-key"];
  const hello = { from: process.env.PLUGIN_NAME, url, names: Object.keys(headers).sort(), secret };
  socket.write(frame(TEXT, Buffer.from(JSON.stringify(hello))));
  let unread = Buffer.alloc(0);
  socket.on("error", () => {});
  socket.on("data", (bytes) => {
    unread = Buffer.concat([unread, bytes]);
    for (let next = parse(unread); next; next = parse(unread)) {
      unread = next.rest;
      const text = next.opcode === TEXT && `${next.payload}`;
      if (next.opcode === CLOSE) console.log(`closed ${next.payload.subarray(2)}`);
      if (text === "leave") socket.end(frame(CLOSE, Buffer.from("\x0f\xa1gone", "latin1")));
      else if (text === "leak") socket.write(frame(2, Buffer.from(secret)));
      else if (socket.writable) socket.write(frame(next.opcode, next.payload));
    }
  });
});
server.listen(0, "127.0.0.1", () => {
  console.log(JSON.stringify({ ready: true, port: server.address().port }));
});
