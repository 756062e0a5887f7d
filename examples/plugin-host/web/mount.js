// Puts one plugin in a sandboxed frame, and carries its RPCs. Whatever the frame sends is untrusted.

import { socketCarrier } from "./mount-socket.js";
import { storageSaver } from "./mount-storage.js";

/**
 * @typedef {object} Context
 * @property {"light" | "dark"} theme
 * @property {{name: string, path: string} | null} project
 * @property {{id: string, title: string} | null} session
 *
 * @typedef {object} Mounted
 * @property {(context: Context) => void} setContext
 * @property {() => Promise<void>} unmount
 *
 * @typedef {(path: string, options?: RequestInit) => Promise<any>} Call
 */

// A browser opens six connections to a host. The rest are kept for the page's own buttons.
const RPCS_AT_ONCE = 4;
const MAX_WAITING_RPCS = 1000;
// The host would refuse a longer one, after the page had held it in the queue.
const MAX_BODY_LENGTH = 4 << 20;
const UNMOUNT_PATIENCE_MS = 500;

/**
 * @param {HTMLElement} stage
 * @param {{name: string, displayName: string, entry: string}} plugin
 * @param {Context} context
 * @param {Call} call Fetches with the host's token.
 * @param {(error: Error) => void} notSaved
 * @returns {Promise<Mounted>}
 */
export async function mount(stage, plugin, context, call, notSaved) {
  const routes = `/api/plugins/${plugin.name}`;
  const { url } = await call(`${routes}/frame`, { method: "POST" });
  const { items } = await call(`${routes}/storage`);
  const frame = document.createElement("iframe");
  frame.setAttribute("sandbox", "allow-scripts allow-forms allow-modals");
  frame.title = plugin.displayName;
  frame.src = url;

  // Holding the other end is what names the plugin: no message does, and the page hears no other.
  const { port1: port, port2: framesPort } = new MessageChannel();
  const hello = { name: plugin.name, entry: plugin.entry, context, storage: items };
  const greet = () => frame.contentWindow?.postMessage(hello, "*", [framesPort]);
  frame.addEventListener("load", greet, { once: true });
  stage.replaceChildren(frame);

  const ended = new AbortController();
  const inTurn = queue();
  let unmounted = () => {};
  const storage = storageSaver(`${routes}/storage`, call, notSaved);
  const carry = socketCarrier(() => call(`${routes}/socket`, { method: "POST" }), ended.signal);
  port.onmessage = async ({ data, ports }) => {
    if (data?.type === "storage") storage.record(data);
    if (data?.type === "socket" && ports[0]) carry(ports[0]);
    if (data?.type === "unmounted") unmounted();
    if (data?.type !== "rpc") return;
    const reply = { type: "reply", id: data.id };
    try {
      const { method, body } = data;
      const path = ownRpcPath(plugin.name, data.path);
      if (body !== undefined && typeof body !== "string") throw new Error("the body is not JSON");
      if (body !== undefined && body.length > MAX_BODY_LENGTH) throw new Error("413");
      const value = await inTurn(() => call(path, { method, body, signal: ended.signal }));
      port.postMessage({ ...reply, value });
    } catch (error) {
      port.postMessage({ ...reply, error: `RPC error ${/** @type {Error} */ (error).message}` });
    }
  };

  return {
    setContext: (context) => port.postMessage({ type: "context", context }),
    async unmount() {
      await new Promise((resolve) => {
        unmounted = () => resolve(undefined);
        setTimeout(unmounted, UNMOUNT_PATIENCE_MS);
        port.postMessage({ type: "unmount" });
      });
      ended.abort();
      port.close();
      frame.remove();
      await storage.finish();
    },
  };
}

/**
 * Checked once the browser has resolved it, which turns `%2e%2e`, `\` and tabs into a way up.
 * @param {string} name
 * @param {unknown} path
 */
function ownRpcPath(name, path) {
  const own = `${location.origin}/api/plugins/${name}/rpc/`;
  const { href } = new URL(own + String(path).replace(/^\/+/, ""));
  if (!href.startsWith(own)) throw new Error("400: the path leaves this plugin's server");
  return href;
}

/** Gives a function that runs tasks a few at a time, in order. */
function queue() {
  /** @type {((turn?: unknown) => void)[]} */
  const waiting = [];
  let running = 0;
  return async (/** @type {() => Promise<unknown>} */ task) => {
    if (running < RPCS_AT_ONCE) running++;
    else if (waiting.length < MAX_WAITING_RPCS) await new Promise((go) => waiting.push(go));
    else throw new Error("429: the plugin has too many RPCs");
    try {
      return await task();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else running--;
    }
  };
}
