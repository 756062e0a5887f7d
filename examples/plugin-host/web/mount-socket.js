// Carries WebSockets from a plugin's frame to its own server. The frame chooses no part of the address.

/** As many as the host allows. */
const MAX_SOCKETS = 16;
/** A socket that falls this far behind is closed, as a browser closes one whose buffer is full. */
const MAX_BUFFERED_BYTES = 64 << 20;
const BROKEN = { type: "close", code: 1006, reason: "", wasClean: false };

/**
 * Gives a function that carries one socket over a port from the frame.
 * @param {() => Promise<{url: string}>} getAddress
 * @param {AbortSignal} ended
 */
export function socketCarrier(getAddress, ended) {
  let count = 0;
  return async (/** @type {MessagePort} */ port) => {
    count++;
    const address = count <= MAX_SOCKETS && (await getAddress().catch(() => null));
    const closed =
      address && !ended.aborted ? await carry(`ws://${location.host}${address.url}`, port) : BROKEN;
    count--;
    port.postMessage(closed);
    port.close();
  };

  /** @type {(url: string, port: MessagePort) => Promise<object>} */
  function carry(url, port) {
    const socket = new WebSocket(url);
    const close = () => socket.close();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => port.postMessage({ type: "open" });
    socket.onmessage = ({ data }) => port.postMessage({ type: "message", data });
    port.onmessage = ({ data }) => {
      try {
        if (data.type === "close") socket.close(data.code, data.reason);
        else if (socket.bufferedAmount < MAX_BUFFERED_BYTES) socket.send(data.data);
        else close();
      } catch {
        close();
      }
    };
    ended.addEventListener("abort", close);
    return new Promise((resolve) => {
      socket.onclose = ({ code, reason, wasClean }) => {
        ended.removeEventListener("abort", close);
        resolve({ type: "close", code, reason, wasClean });
      };
    });
  }
}
