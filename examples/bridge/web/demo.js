import { makeNonce, pair, Session } from "./client.js";

const bridge = document.body.dataset.bridge ?? "";

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {import("./client.js").Tool[]} */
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

/** @type {Session | null} */
let session = null;

/**
 * @param {string} text
 * @param {string} [className]
 */
function say(text, className = "") {
  const line = Object.assign(document.createElement("p"), { textContent: text, className });
  return element("transcript").appendChild(line);
}

/** @param {boolean} busy */
function setBusy(busy) {
  element("ask").disabled = busy;
  element("stop").disabled = !busy;
}

function showConnected() {
  element("status").textContent = "Connected.";
  element("connect").hidden = true;
  setBusy(false);
}

async function connect() {
  const nonce = makeNonce();
  element("connect").hidden = true;
  element("status").textContent = "Run this in a terminal, and open the address that it prints:";
  element("link").textContent = `bridge link ${location.origin} ${nonce}`;
  element("link").hidden = false;
  const token = await pair(bridge, nonce, "Pantry");
  element("link").hidden = true;
  if (token) {
    localStorage.setItem("bridge-token", token);
    showConnected();
    element("prompt").focus();
  } else {
    element("status").textContent = "The request was refused, or ran out of time.";
    element("connect").hidden = false;
    element("connect").focus();
  }
}

/** @param {Session} current */
async function follow(current) {
  /** @type {HTMLElement | null} */
  let answer = null;
  for await (const { name, data } of current.events()) {
    if (name === "chunk") {
      answer ??= say("");
      answer.append(data.text);
      continue;
    }
    answer = null;
    if (name === "tool_call") say(`The agent used ${data.tool}.`, "quiet");
    if (name === "failed") say(`Sorry, ${data.error}.`, "warning");
    if (name === "cancelled") say(`The session ended (${data.reason}).`, "quiet");
    if (name === "turn_completed") setBusy(false);
  }
}

/** @param {string} prompt */
async function ask(prompt) {
  if (session) return session.send("prompt", { prompt });
  const request = { prompt, systemPrompt: "You are a friendly cook. Be brief." };
  session = await Session.start(bridge, localStorage.getItem("bridge-token") ?? "", request, tools);
  try {
    await follow(session);
  } finally {
    session = null;
    setBusy(false);
  }
}

/** @param {Error} error */
function showError(error) {
  setBusy(false);
  // A site whose access was revoked cannot tell that from a bridge that has stopped.
  if (error instanceof TypeError || error.cause === "not_paired") {
    element("status").textContent = "The bridge is not running, or no longer allows this site.";
    element("connect").hidden = false;
  } else {
    say(`Sorry, ${error.message}.`, "warning");
  }
}

element("connect").addEventListener("click", connect);
element("stop").addEventListener("click", () => session?.send("cancel-turn").catch(showError));
element("chat").addEventListener("submit", (event) => {
  event.preventDefault();
  const prompt = element("prompt").value;
  element("prompt").value = "";
  say(prompt, "visitor");
  setBusy(true);
  ask(prompt).catch(showError);
});
// A site may have only four live sessions.
addEventListener("pagehide", () => session?.send("close"));

if (localStorage.getItem("bridge-token")) showConnected();
