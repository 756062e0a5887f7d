// The host page: the list of plugins, and one of them mounted. A manifest's text is only ever text.

import { mount } from "./mount.js";

/**
 * @typedef {object} Plugin
 * @property {string} name
 * @property {string} displayName
 * @property {string} entry
 * @property {string | null} server
 * @property {string | null} version
 * @property {boolean} enabled
 * @property {string[]} hosts
 * @property {{rights: string, path: string}[]} paths
 * @property {string[]} env
 * @property {{what: string, command: string}[]} denied
 */

const REFRESH_MS = 1500;

const element = (/** @type {string} */ id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {import("./mount.js").Context} */
const context = { theme: "light", project: null, session: null };
/** @type {Plugin | undefined} */
let chosen;
/** @type {import("./mount.js").Mounted | undefined} */
let mounted;
let lastAction = Promise.resolve();

// Kept for a reload, and taken out of the address bar.
if (location.hash) sessionStorage.setItem("token", location.hash.slice(1));
history.replaceState(null, "", location.pathname);

/** @type {import("./mount.js").Call} */
async function call(path, options = {}) {
  const headers = new Headers({ authorization: `Bearer ${sessionStorage.getItem("token")}` });
  if (options.body !== undefined) headers.set("content-type", "application/json");
  const reply = await fetch(path, { ...options, headers, redirect: "error" });
  const text = await reply.text();
  let value;
  try {
    value = text ? JSON.parse(text) : null;
  } catch {
    value = text;
  }
  if (reply.ok) return value;
  const unknown = value?.code === "not_paired" && "open the whole address that the host printed";
  throw new Error(`${reply.status}: ${unknown || value?.error || reply.statusText}`);
}

/** Runs actions one after another, so that two quick clicks cannot mount two plugins. */
function act(/** @type {() => Promise<void>} */ action) {
  lastAction = lastAction.then(action).catch((error) => {
    element("status").textContent = `That did not work (${error.message}).`;
  });
}

/** Reads the list again, and shows the plugin with this name, or else the first. */
async function show(/** @type {string | undefined} */ name) {
  await unmount();
  /** @type {{plugins: Plugin[], unusable: {folder: string, error: string}[]}} */
  const { plugins, unusable } = await call("/api/plugins");
  chosen = plugins.find((plugin) => plugin.name === name) ?? plugins[0];

  const hadFocus = element("plugins").contains(document.activeElement);
  element("plugins").replaceChildren(...plugins.map(listed));
  if (hadFocus) chosenButton()?.focus();
  element("unusable").replaceChildren(
    ...unusable.map(({ folder, error }) => make("li", `${folder} cannot be used: ${error}`)),
  );

  element("chosen").hidden = !chosen;
  showAccess(chosen);
  if (!chosen) {
    element("status").textContent = "No plugin is installed. Add one with plugin-host install URL.";
    return;
  }
  localStorage.setItem("plugin", chosen.name);
  // Not `scrollIntoView`, which would also move the point that Tab starts from.
  element("plugins").scrollLeft = chosenButton()?.offsetLeft ?? 0;
  element("name").textContent = `${chosen.displayName} ${chosen.version ?? ""}`;
  element("toggle").textContent = chosen.enabled ? "Disable" : "Enable";
  element("status").textContent = chosen.enabled ? "" : "This plugin is disabled.";
  if (chosen.enabled) mounted = await mount(element("stage"), chosen, context, call, notSaved);
}

function notSaved(/** @type {Error} */ error) {
  element("status").textContent = `This plugin's storage was not saved (${error.message}).`;
}

/** Changes only what differs, so that a command which is being copied stays selected. */
function showAccess(/** @type {Plugin | undefined} */ plugin) {
  const [summary, denied] = [plugin ? grants(plugin) : "", plugin?.denied ?? []];
  if (element("grants").textContent !== summary) element("grants").textContent = summary;
  const lines = denied.map(({ what, command }) => {
    const line = make("li", `It could not ${what}.`);
    line.append(make("code", command));
    return line;
  });
  if (element("denials").textContent !== lines.map((line) => line.textContent).join("")) {
    element("denials").replaceChildren(...lines);
  }
  element("denied").hidden = !denied.length;
  const requests = denied.length === 1 ? "1 request" : `${denied.length} requests`;
  element("denied-count").textContent = `Its server was denied ${requests}`;
}

async function refreshAccess() {
  const name = !document.hidden && chosen?.name;
  // A host that has stopped is reported at the next action.
  const now = name && (await call(`/api/plugins/${name}/manifest`).catch(() => null));
  if (now && chosen?.name === name) showAccess(now);
  setTimeout(refreshAccess, REFRESH_MS);
}

async function unmount() {
  await mounted?.unmount();
  mounted = undefined;
}

function listed(/** @type {Plugin} */ plugin) {
  const button = make("button", plugin.displayName);
  button.className = "untrusted";
  button.dataset.name = plugin.name;
  button.setAttribute("aria-current", String(plugin === chosen));
  button.append(make("small", plugin.enabled ? plugin.name : `${plugin.name}, disabled`));
  button.onclick = () => act(() => show(plugin.name));
  return make("li", button);
}

function grants(/** @type {Plugin} */ { server, hosts, paths, env }) {
  if (!server) return "Third-party code, with no server.";
  const files = context.project ? "reads this project" : "reads no project";
  const network = hosts.length ? `can reach ${hosts.join(", ")}` : "has no network";
  const more = paths.map(({ rights, path }) => `${rights} ${path}`);
  if (env.length) more.push(`read ${env.join(", ")}`);
  const also = more.length ? ` It can also ${more.join("; ")}.` : "";
  return `Third-party code. Its server ${files} and ${network}.${also}`;
}

function make(/** @type {string} */ tag, /** @type {string | Node} */ content) {
  const made = document.createElement(tag);
  made.append(content);
  return made;
}

/** @returns {HTMLElement | null} */
function chosenButton() {
  return document.querySelector("#plugins [aria-current=true]");
}

function setTheme(/** @type {boolean} */ dark) {
  context.theme = dark ? "dark" : "light";
  document.documentElement.style.colorScheme = context.theme;
  element("theme").setAttribute("aria-pressed", String(dark));
  mounted?.setContext(context);
}

element("theme").onclick = () => {
  setTheme(context.theme === "light");
  localStorage.setItem("theme", context.theme);
};

element("toggle").onclick = () => {
  const { name, enabled } = /** @type {Plugin} */ (chosen);
  act(async () => {
    await unmount();
    const body = JSON.stringify({ enabled: !enabled });
    await call(`/api/plugins/${name}/enable`, { method: "PUT", body });
    await show(name);
  });
};

element("remove").onclick = () => {
  const { name } = /** @type {Plugin} */ (chosen);
  if (!confirm(`Remove ${name}, with its data and secrets?`)) return;
  act(async () => {
    await unmount();
    await call(`/api/plugins/${name}`, { method: "DELETE" });
    await show(undefined);
    chosenButton()?.focus();
  });
};

const theme = localStorage.getItem("theme");
setTheme(theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
act(async () => {
  context.project = (await call("/api/context")).project;
  element("project").textContent = context.project
    ? `Project: ${context.project.name}`
    : "No project";
  await show(localStorage.getItem("plugin") ?? undefined);
});
refreshAccess();
