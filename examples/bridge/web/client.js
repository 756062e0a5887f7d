// What a website needs in order to use the bridge. It follows Leuria's protocol, version 0.2.

import { offerTools } from "./tools.js";

/**
 * @typedef {{type: "text", text: string, name?: string}
 *   | {type: "image", mimeType: string, data: string, name?: string}} Attachment
 * @typedef {{name: string, data: any}} StreamEvent
 */

const PAIRING_MS = 5 * 60_000;
/** How long a link may take to reach the bridge before the visitor is told that it has not. */
const REACH_MS = 10_000;

export function makeNonce() {
  return crypto.getRandomValues(new Uint32Array(4)).reduce((nonce, part) => {
    return nonce + part.toString(16).padStart(8, "0");
  }, "");
}

/**
 * The link that asks the visitor. Follow it in a click handler, before any `await`.
 * @param {string} nonce
 * @param {string} app
 */
export function connectLink(nonce, app) {
  return `leuria://connect?${new URLSearchParams({ origin: location.origin, app, nonce })}`;
}

/**
 * Waits for the visitor's answer, for as long as a question lasts.
 * @param {string} bridge
 * @param {string} nonce
 * @param {string} app
 * @param {() => void} [onUnreached] called while the link does not seem to have arrived
 * @returns {Promise<string | null>} the token, if they allowed it
 */
export async function pair(bridge, nonce, app, onUnreached) {
  const started = Date.now();
  while (Date.now() < started + PAIRING_MS) {
    try {
      const claim = await send(`${bridge}/connect/claim`, null, { nonce, app });
      if (claim.status !== "pending") return claim.token ?? null;
    } catch (error) {
      // Until the link arrives, the bridge is silent to a new site and gives a known one 404.
      if (!(error instanceof TypeError) && Object(error).cause !== "not_found") return null;
      if (Date.now() > started + REACH_MS) onUnreached?.();
      await new Promise((resume) => setTimeout(resume, 500));
    }
  }
  return null;
}

/**
 * @param {string} bridge
 * @param {string} token
 * @returns {Promise<{agent: string, paired: boolean} | null>} null if the bridge is not running or
 *   has revoked this site, which look the same
 */
export async function health(bridge, token) {
  const headers = { authorization: `Bearer ${token}` };
  const reply = await fetch(`${bridge}/health`, { headers }).catch(() => null);
  return reply?.ok ? reply.json() : null;
}

export class Session {
  /**
   * @param {string} url
   * @param {string} token
   * @param {AsyncGenerator<StreamEvent>} events all of them, from the session's start
   */
  constructor(url, token, events) {
    this.url = url;
    this.token = token;
    this.events = events;
  }

  /**
   * Prepares a session, offers it the tools, and starts the agent. With no prompt, the agent sends
   * `ready` and waits.
   * @param {string} bridge
   * @param {string} token
   * @param {{prompt?: string, attachments?: Attachment[], systemPrompt?: string, maxTurns?: number}} request
   * @param {import("./tools.js").Tool[]} tools
   */
  static async start(bridge, token, request, tools) {
    const prepared = await send(`${bridge}/session/prepare`, token, request);
    const url = `${bridge}/session/${prepared.sessionId}`;
    try {
      await offerTools(prepared.registrationToken, tools);
      // `EventSource` cannot send a token.
      const reply = await fetch(`${url}/stream`, { headers: { authorization: `Bearer ${token}` } });
      if (!reply.ok || !reply.body) throw new Error((await reply.json()).error);
      await send(`${url}/approve`, token, {});
      return new Session(url, token, readEvents(reply.body));
    } catch (error) {
      await send(`${url}/cancel`, token, {});
      throw error;
    }
  }

  /**
   * @param {"prompt" | "cancel-turn" | "cancel" | "close"} action
   * @param {{prompt?: string, attachments?: Attachment[]}} [body]
   */
  send(action, body = {}) {
    return send(`${this.url}/${action}`, this.token, body, action === "close");
  }
}

/**
 * @param {ReadableStream<Uint8Array>} body
 * @returns {AsyncGenerator<StreamEvent>}
 */
async function* readEvents(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const messages = (unread + part.value).split("\n\n");
    unread = messages.pop() ?? "";
    for (const message of messages) {
      const [, name, data] = message.match(/^event: (\w+)\ndata: (.*)/s) ?? [];
      if (name) yield { name, data: JSON.parse(data) };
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
