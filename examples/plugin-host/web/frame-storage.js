// `localStorage` for a plugin's frame, where the browser's own throws: the origin is opaque.

/** In characters, as browsers have it. */
const QUOTA = 5 << 20;

/**
 * Keys and values are held as JSON, which can carry the half characters that compressors write.
 * @param {Record<string, string>} saved
 * @param {(change: {clear?: boolean, key?: string, value?: string | null}) => void} changed
 * @returns {Storage}
 */
export function makeStorage(saved, changed) {
  const items = new Map(Object.entries(saved));
  const encode = (/** @type {unknown} */ text) => JSON.stringify(String(text));
  const sizeOf = (/** @type {string} */ key, value = items.get(key)) =>
    value === undefined ? 0 : key.length + value.length;
  let used = [...items.keys()].reduce((sum, key) => sum + sizeOf(key), 0);
  const keys = () => [...items.keys()].map((key) => JSON.parse(key));

  /** @type {Storage} */
  const methods = {
    get length() {
      return items.size;
    },
    key: (index) => JSON.parse([...items.keys()][index] ?? "null"),
    getItem: (name) => JSON.parse(items.get(encode(name)) ?? "null"),
    setItem(name, text) {
      const [key, value] = [encode(name), encode(text)];
      const after = used - sizeOf(key) + sizeOf(key, value);
      if (after > QUOTA) throw new DOMException("The storage is full.", "QuotaExceededError");
      used = after;
      items.set(key, value);
      changed({ key, value });
    },
    removeItem(name) {
      const key = encode(name);
      used -= sizeOf(key);
      if (items.delete(key)) changed({ key, value: null });
    },
    clear() {
      items.clear();
      used = 0;
      changed({ clear: true });
    },
  };

  // An item is also a property, as in `localStorage.theme = "dark"`.
  const isItem = (/** @type {string | symbol} */ name) =>
    typeof name === "string" && items.has(encode(name));
  return new Proxy(Object.create(methods), {
    get: (_, name) =>
      name in methods || !isItem(name) ? Reflect.get(methods, name) : methods.getItem(String(name)),
    set(_, name, value) {
      methods.setItem(String(name), value);
      return true;
    },
    deleteProperty(_, name) {
      methods.removeItem(String(name));
      return true;
    },
    has: (_, name) => name in methods || isItem(name),
    ownKeys: keys,
    getOwnPropertyDescriptor(_, name) {
      const value = methods.getItem(String(name));
      if (isItem(name)) return { value, writable: true, enumerable: true, configurable: true };
    },
  });
}
