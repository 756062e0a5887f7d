// What a website needs in order to use the bridge.

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {object} [inputSchema]
 * @property {(input: any) => unknown} run
 */

// The bridge closes a socket that sends more, which would take away all of its tools.
const MAX_MESSAGE_BYTES = 256 << 10;

export function makeNonce() {
  return crypto.getRandomValues(new Uint32Array(4)).reduce((nonce, part) => {
    return nonce + part.toString(16).padStart(8, "0");
  }, "");
}

/**
 * Waits for the visitor's answer, for as long as a question lasts.
 * @param {string} bridge
 * @param {string} nonce
 * @param {string} app
 * @returns {Promise<string | null>} the token, if they allowed it
 */
export async function pair(bridge, nonce, app) {
  const deadline = Date.now() + 5 * 60_000;
  while (Date.now() < deadline) {
    // Until the visitor links this site, the bridge looks as if it were not running.
    const claim = await send(`${bridge}/connect/claim`, null, { nonce, app }).catch(() => null);
    if (claim?.status === "allowed") return claim.token;
    if (claim?.status === "denied") return null;
    if (!claim) await new Promise((resume) => setTimeout(resume, 500));
  }
  return null;
}

export class Session {
  /**
   * @param {string} url
   * @param {string} token
   */
  constructor(url, token) {
    this.url = url;
    this.token = token;
  }

  /**
   * Prepares a session, offers it the tools, and starts its first turn.
   * @param {string} bridge
   * @param {string} token
   * @param {{prompt: string, systemPrompt?: string, maxTurns?: number}} request
   * @param {Tool[]} tools
   */
  static async start(bridge, token, request, tools) {
    const prepared = await send(`${bridge}/session/prepare`, token, request);
    const session = new Session(`${bridge}/session/${prepared.sessionId}`, token);
    try {
      await offerTools(prepared.webmcpUrl, prepared.registrationToken, tools);
      await session.send("approve");
    } catch (error) {
      await session.send("cancel");
      throw error;
    }
    return session;
  }

  /**
   * @param {"approve" | "prompt" | "cancel-turn" | "cancel" | "close"} action
   * @param {object} [body]
   */
  send(action, body = {}) {
    return send(`${this.url}/${action}`, this.token, body, action === "close");
  }

  /**
   * `EventSource` cannot send a token, so this reads the stream itself.
   * @returns {AsyncGenerator<{name: string, data: any}>}
   */
  async *events() {
    const headers = { authorization: `Bearer ${this.token}` };
    const reply = await fetch(`${this.url}/stream`, { headers });
    if (!reply.ok || !reply.body) throw new Error((await reply.json()).error);
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    let unread = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      const messages = (unread + part.value).split("\n\n");
      unread = messages.pop() ?? "";
      for (const message of messages) {
        const [, name, data] = message.match(/^event: (\w+)\ndata: (.*)/ms) ?? [];
        if (name) yield { name, data: JSON.parse(data) };
      }
    }
  }
}

/**
 * @param {string} url
 * @param {string | null} token
 * @param {object} body
 * @param {boolean} [keepalive] whether the request outlives the page
 */
async function send(url, token, body, keepalive = false) {
  const headers = new Headers({ "content-type": "application/json" });
  if (token) headers.set("authorization", `Bearer ${token}`);
  const reply = await fetch(url, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    keepalive,
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error, { cause: answer.code });
  return answer;
}

/**
 * @param {string} url
 * @param {string} registrationToken
 * @param {Tool[]} tools
 */
async function offerTools(url, registrationToken, tools) {
  const registration = await openSocket(url);
  const granted = await exchange(registration, { type: "register", token: registrationToken });
  const channel = await openSocket(new URL(`${granted.channel}?token=${granted.token}`, url));
  for (const { name, description, inputSchema } of tools) {
    await exchange(channel, { type: "registerTool", name, description, inputSchema });
  }
  channel.onmessage = async ({ data }) => {
    const call = JSON.parse(data);
    if (call.type !== "callTool") return;
    const response = { type: "toolResponse", id: call.id };
    try {
      const result = await tools.find(({ name }) => name === call.tool)?.run(call.arguments);
      const message = JSON.stringify({ ...response, result });
      if (new Blob([message]).size > MAX_MESSAGE_BYTES) throw new Error("the result is too large");
      channel.send(message);
    } catch (error) {
      channel.send(JSON.stringify({ ...response, error: String(error) }));
    }
  };
}

/**
 * @param {string | URL} url
 * @returns {Promise<WebSocket>}
 */
function openSocket(url) {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url);
    socket.onopen = () => resolve(socket);
    socket.onerror = () => reject(new Error("the bridge refused a WebSocket"));
  });
}

/**
 * @param {WebSocket} socket
 * @param {object} message
 * @returns {Promise<any>}
 */
function exchange(socket, message) {
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error("the bridge closed a WebSocket"));
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      if (reply.type === "error") reject(new Error(reply.error));
      else resolve(reply);
    };
    socket.send(JSON.stringify(message));
  });
}
