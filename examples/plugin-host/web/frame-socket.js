// `WebSocket` for a plugin's frame. The frame can open none itself, so the host page carries those
// that go to the plugin's own server, which CloudCLI has at `/plugin-ws/NAME`.

/**
 * @param {string} name
 * @param {MessagePort} host
 */
export function makeWebSocket(name, host) {
  const isOwn = (/** @type {URL} */ url) =>
    url.host === location.host && url.pathname.replace(/\/$/, "") === `/plugin-ws/${name}`;

  class Relayed extends EventTarget {
    readyState = /** @type {number} */ (WebSocket.CONNECTING);
    binaryType = "blob";
    bufferedAmount = 0;
    protocol = "";
    extensions = "";
    #port;

    /** @param {URL} url */
    constructor(url) {
      super();
      this.url = url.href;
      const { port1, port2 } = new MessageChannel();
      this.#port = port1;
      port1.onmessage = ({ data }) => this.#hear(data);
      host.postMessage({ type: "socket" }, [port2]);
      for (const type of ["open", "message", "error", "close"]) {
        Reflect.set(this, `on${type}`, null);
        this.addEventListener(type, (event) => Reflect.get(this, `on${type}`)?.call(this, event));
      }
    }

    /** @param {string | Blob | BufferSource} data */
    send(data) {
      if (this.readyState === WebSocket.CONNECTING) {
        throw new DOMException("Still in CONNECTING state.", "InvalidStateError");
      }
      const isBinary = data instanceof ArrayBuffer || ArrayBuffer.isView(data);
      const sent = isBinary || data instanceof Blob ? data : String(data);
      if (this.readyState === WebSocket.OPEN) this.#port.postMessage({ type: "send", data: sent });
    }

    /** @type {(code?: number, reason?: string) => void} */
    close(code, reason) {
      if (this.readyState >= WebSocket.CLOSING) return;
      this.readyState = WebSocket.CLOSING;
      this.#port.postMessage({ type: "close", code, reason });
    }

    /** @param {{type: string, data: any} & CloseEventInit} heard */
    #hear({ type, data, ...closed }) {
      if (type === "close") {
        this.readyState = WebSocket.CLOSED;
        this.#port.close();
        if (!closed.wasClean) this.dispatchEvent(new Event("error"));
        this.dispatchEvent(new CloseEvent("close", closed));
      } else if (type === "open" && this.readyState === WebSocket.CONNECTING) {
        this.readyState = WebSocket.OPEN;
        this.dispatchEvent(new Event("open"));
      } else if (type === "message" && this.readyState === WebSocket.OPEN) {
        const isBlob = typeof data !== "string" && this.binaryType === "blob";
        this.dispatchEvent(new MessageEvent("message", { data: isBlob ? new Blob([data]) : data }));
      }
    }
  }
  Object.assign(Relayed.prototype, { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 });

  return new Proxy(WebSocket, {
    construct(Native, args) {
      const url = new URL(args[0], location.href);
      return isOwn(url) ? new Relayed(url) : Reflect.construct(Native, args);
    },
  });
}
