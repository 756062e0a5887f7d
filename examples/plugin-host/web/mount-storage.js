// Saves one plugin's `localStorage` with the host. Whatever its frame sends is untrusted.

/** Twice the frame's own quota, so only a frame that goes around that meets it. */
const MAX_UNSAVED_LENGTH = 10 << 20;
/** A browser lets a request outlive its page only up to 64 KiB. */
const MAX_KEEPALIVE_LENGTH = 16 << 10;

/**
 * Changes are sent in order, one request at a time. Those that come meanwhile are merged.
 * @param {string} path
 * @param {import("./mount.js").Call} call
 * @param {(error: Error) => void} failed
 */
export function storageSaver(path, call, failed) {
  /** @type {Map<string, string | null>} */
  const unsaved = new Map();
  let [clear, length] = [false, 0];
  let saving = Promise.resolve();
  let isQueued = false;
  const lengthOf = (/** @type {string} */ key) =>
    unsaved.has(key) ? key.length + (unsaved.get(key)?.length ?? 0) : 0;

  async function send() {
    isQueued = false;
    if (!clear && !unsaved.size) return;
    const body = JSON.stringify({ clear, items: Object.fromEntries(unsaved) });
    unsaved.clear();
    [clear, length] = [false, 0];
    const keepalive = body.length < MAX_KEEPALIVE_LENGTH;
    await call(path, { method: "PATCH", body, keepalive }).catch(failed);
  }

  addEventListener("pagehide", send);
  return {
    /** @param {{clear?: unknown, key?: unknown, value?: unknown}} change */
    record({ key, value, ...change }) {
      if (change.clear) {
        unsaved.clear();
        [clear, length] = [true, 0];
      } else if (typeof key === "string" && length < MAX_UNSAVED_LENGTH) {
        length -= lengthOf(key);
        unsaved.set(key, typeof value === "string" ? value : null);
        length += lengthOf(key);
      }
      if (!isQueued) saving = saving.then(send);
      isQueued = true;
    },
    async finish() {
      await saving;
      removeEventListener("pagehide", send);
    },
  };
}
