// Runs inside a plugin's frame, and gives it `api`. The plugin can undo anything here, so nothing
// here protects the host: the frame's sandbox, its policy and mount.js do.

import { makeWebSocket } from "./frame-socket.js";
import { makeStorage } from "./frame-storage.js";

/** @typedef {import("./mount.js").Context} Context */

const container = /** @type {HTMLElement} */ (document.getElementById("plugin"));

addEventListener("message", function begin({ source, data, ports }) {
  if (source !== parent) return;
  removeEventListener("message", begin);
  const [host] = ports;
  const save = (/** @type {object} */ change) => host.postMessage({ type: "storage", ...change });
  Object.defineProperties(window, {
    localStorage: { value: makeStorage(data.storage, save) },
    sessionStorage: { value: makeStorage({}, () => {}) },
    WebSocket: { value: makeWebSocket(data.name, host), writable: true },
  });
  run(host, data.entry, data.context);
});

/**
 * @param {MessagePort} host
 * @param {string} entry
 * @param {Context} context
 */
async function run(host, entry, context) {
  /** @type {Set<(context: Context) => void>} */
  const listeners = new Set();
  /** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
  const unanswered = new Map();
  let lastId = 0;
  /** @type {{mount?: Function, unmount?: Function}} */
  let plugin = {};

  const api = {
    get context() {
      return context;
    },
    /** @param {(context: Context) => void} listener */
    onContextChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    /** @type {(method: string, path: string, body?: unknown) => Promise<unknown>} */
    rpc: (method, path, body) =>
      new Promise((resolve, reject) => {
        host.postMessage({ type: "rpc", id: ++lastId, method, path, body: JSON.stringify(body) });
        unanswered.set(lastId, { resolve, reject });
      }),
  };

  host.onmessage = async ({ data }) => {
    if (data.type === "reply") {
      const caller = unanswered.get(data.id);
      unanswered.delete(data.id);
      if (data.error) caller?.reject(new Error(data.error));
      else caller?.resolve(data.value);
    } else if (data.type === "context") {
      context = data.context;
      document.documentElement.style.colorScheme = context.theme;
      // Each on its own, so that one that throws does not stop the rest.
      for (const listener of listeners) queueMicrotask(() => listener(context));
    } else if (data.type === "unmount") {
      try {
        await plugin.unmount?.(container);
      } finally {
        host.postMessage({ type: "unmounted" });
      }
    }
  };

  document.documentElement.style.colorScheme = context.theme;
  try {
    plugin = await import(`./files/${entry.split("/").map(encodeURIComponent).join("/")}`);
    if (!plugin.mount) throw new Error("its entry exports no `mount`");
    await plugin.mount(container, api);
  } catch (error) {
    container.style.cssText = "padding: 1.5rem; height: auto";
    container.textContent = `This plugin failed to load: ${error}`;
  }
}
