// The sample's frontend.

/**
 * @typedef {import("../web/mount.js").Context} Context
 * @typedef {object} Api
 * @property {Context} context
 * @property {(listener: (context: Context) => void) => () => void} onContextChange
 * @property {(method: string, path: string, body?: unknown) => Promise<any>} rpc
 */

const PAGE = `
  <style>
    main { padding: 0.5rem 1.5rem; max-width: 38rem }
    h3 { margin: 1.25rem 0 0.5rem; color: var(--accent) }
    ul { padding-left: 1.25rem; overflow-wrap: anywhere }
    #files { columns: 12rem; font-family: ui-monospace, monospace }
    form { display: flex; gap: 0.5rem }
    input { flex: 1; min-width: 0 }
    input::placeholder { color: inherit; opacity: 0.7 }
    input, button { padding: 0.4rem 0.75rem; font: inherit }
  </style>
  <main>
    <h3 id="heading"></h3>
    <ul id="files"></ul>
    <h3>Notes</h3>
    <form>
      <input aria-label="New note" placeholder="Something to remember" required>
      <button>Add</button>
    </form>
    <ul id="notes" aria-live="polite"></ul>
    <p id="error" role="alert"></p>
  </main>`;

let stopListening = () => {};

/**
 * @param {HTMLElement} container
 * @param {Api} api
 */
export function mount(container, api) {
  container.innerHTML = PAGE;
  const find = (/** @type {string} */ selector) =>
    /** @type {HTMLElement} */ (container.querySelector(selector));

  /** @type {(selector: string, lines: Promise<string[]>) => Promise<void>} */
  const fill = async (selector, lines) => {
    const item = (/** @type {string} */ textContent) =>
      Object.assign(document.createElement("li"), { textContent });
    try {
      find(selector).replaceChildren(...(await lines).map(item));
    } catch (error) {
      find("#error").textContent = String(error);
    }
  };

  const show = (/** @type {Context} */ { theme, project }) => {
    container.style.setProperty("--accent", theme === "dark" ? "#9db4ff" : "#2f4fb5");
    find("#heading").textContent = project ? `Files in ${project.name}` : "No project is open";
    if (project) fill("#files", api.rpc("POST", "/files", { path: project.path }));
  };
  show(api.context);
  stopListening = api.onContextChange(show);
  fill("#notes", api.rpc("GET", "/notes"));

  find("form").onsubmit = (event) => {
    event.preventDefault();
    const input = /** @type {HTMLInputElement} */ (find("input"));
    fill("#notes", api.rpc("POST", "/notes", { text: input.value }));
    input.value = "";
  };
}

/** @param {HTMLElement} container */
export function unmount(container) {
  stopListening();
  container.replaceChildren();
}
