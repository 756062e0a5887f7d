import { connectLink, health, makeNonce, pair, Session } from "./client.js";

const APP = "Pantry";
const TOKEN = "bridge-token";
const HEALTH_INTERVAL_MS = 3000;

const bridge = document.body.dataset.bridge ?? "";

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {import("./tools.js").Tool[]} */
const tools = [
  {
    name: "read_pantry",
    description: "Lists what is in the visitor's pantry.",
    run: () => element("pantry").value,
  },
  {
    name: "add_to_pantry",
    description: "Adds one item to the pantry.",
    inputSchema: { type: "object", properties: { item: { type: "string" } }, required: ["item"] },
    run: ({ item }) => {
      element("pantry").value += `, ${item}`;
      return "Added.";
    },
  },
];

/**
 * It resolves once the agent is ready.
 * @type {Promise<Session> | null}
 */
let starting = null;
/** @type {Session | null} */
let session = null;
let connected = false;
let pairing = false;

/**
 * @param {string} text
 * @param {string} [className]
 */
function say(text, className = "") {
  const line = Object.assign(document.createElement("p"), { textContent: text, className });
  return element("transcript").appendChild(line);
}

/** @param {string} activity what the agent is doing, or "" between questions */
function showActivity(activity) {
  Object.assign(element("activity"), { textContent: activity, hidden: !activity });
  element("ask").disabled = !connected || Boolean(activity);
  element("stop").disabled = !activity;
}

/** @param {string} status */
function showStatus(status) {
  // A screen reader would read out every change, even to the same text.
  if (element("status").textContent !== status) element("status").textContent = status;
  element("status").classList.toggle("working", pairing);
  element("connect").hidden = connected || pairing;
  element("ask").disabled = !connected || !element("activity").hidden;
}

async function checkConnection() {
  const token = localStorage.getItem(TOKEN);
  if (!token || pairing) return;
  const state = await health(bridge, token);
  if (pairing || token !== localStorage.getItem(TOKEN)) return;
  connected = state?.paired ?? false;
  if (state?.paired === false) localStorage.removeItem(TOKEN);
  if (connected) showStatus(`Connected to your agent: ${state?.agent}.`);
  else showStatus("Not connected. The bridge is not running, or no longer allows this site.");
}

async function connect() {
  const nonce = makeNonce();
  element("link").setAttribute("href", connectLink(nonce, APP));
  element("link").click();
  localStorage.removeItem(TOKEN);
  pairing = true;
  showStatus("Waiting for your answer on the bridge’s page…");
  const token = await pair(bridge, nonce, APP, () => {
    element("unreached").hidden = false;
  });
  element("unreached").hidden = true;
  pairing = false;
  if (!token) {
    showStatus("The request was refused, or ran out of time.");
    return element("connect").focus();
  }
  localStorage.setItem(TOKEN, token);
  await checkConnection();
  element("prompt").focus();
}

/** Starts the agent, if it is not running, so that it is ready before the question is. */
function warmUp() {
  starting ??= new Promise((resolve, reject) => {
    converse(resolve)
      .then(() => reject(new Error("the agent did not start")), reject)
      .finally(() => {
        starting = session = null;
        showActivity("");
        checkConnection();
      });
  });
  return starting;
}

/** @param {(session: Session) => void} onReady */
async function converse(onReady) {
  const request = { systemPrompt: "You are a friendly cook. Be brief." };
  session = await Session.start(bridge, localStorage.getItem(TOKEN) ?? "", request, tools);
  /** @type {HTMLElement | null} */
  let answer = null;
  for await (const { name, data } of session.events) {
    if (name === "ready") {
      document.body.dataset.agent = "ready";
      onReady(session);
    } else if (name === "turn_start") {
      showActivity("Your agent is working…");
    } else if (name === "chunk") {
      answer ??= say("");
      answer.append(data);
    } else if (name === "tool_call" && data.status === "in_progress") {
      answer = null;
      say(`The agent used ${data.title}.`, "quiet");
    } else if (name === "turn_completed") {
      answer = null;
      showActivity("");
    } else if (name === "failed") {
      say(`Sorry, ${data}.`, "warning");
    } else if (name === "cancelled") {
      say("The conversation has ended.", "quiet");
    }
  }
}

/**
 * @param {File} file
 * @returns {Promise<import("./client.js").Attachment>}
 */
async function attachment(file) {
  const { name, type: mimeType } = file;
  if (!mimeType.startsWith("image/")) return { type: "text", name, text: await file.text() };
  const reader = new FileReader();
  await new Promise((onload, onerror) => {
    Object.assign(reader, { onload, onerror }).readAsDataURL(file);
  });
  return { type: "image", name, mimeType, data: String(reader.result).split(",")[1] };
}

async function ask() {
  const prompt = element("prompt").value;
  const files = [...(element("file").files ?? [])];
  element("prompt").value = element("file").value = "";
  say([prompt, ...files.map(({ name }) => `(${name})`)].join(" "), "visitor");
  showActivity("Starting your agent…");
  element("stop").disabled = true;
  const ready = await warmUp();
  await ready.send("prompt", { prompt, attachments: await Promise.all(files.map(attachment)) });
}

/** @param {Error} error */
function showError(error) {
  showActivity("");
  if (error instanceof TypeError || error.cause === "not_paired") checkConnection();
  else say(`Sorry, ${error.message}.`, "warning");
}

element("connect").addEventListener("click", connect);
// If this fails, asking tries again and says why.
element("prompt").addEventListener("focus", () => connected && warmUp().catch(() => null));
element("stop").addEventListener("click", () => session?.send("cancel-turn").catch(showError));
element("chat").addEventListener("submit", (event) => {
  event.preventDefault();
  ask().catch(showError);
});
// A site may have only four live sessions.
addEventListener("pagehide", () => session?.send("close"));

setInterval(checkConnection, HEALTH_INTERVAL_MS);
checkConnection();
