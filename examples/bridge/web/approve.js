export {};

const EXPIRED = "This request has expired or was already answered.";
const UNREACHABLE = "The bridge is no longer running.";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** A site can open this page just as the visitor clicks, so Allow does not work at once. */
const ARMING_MS = 700;

let answered = false;
let arming = 0;

function armAllow() {
  clearTimeout(arming);
  element("allow").setAttribute("disabled", "");
  if (document.hidden) return;
  arming = setTimeout(() => element("allow").removeAttribute("disabled"), ARMING_MS);
}

/** @param {string} outcome */
function finish(outcome) {
  element("choices").hidden = true;
  element("outcome").textContent = outcome;
}

async function showQuestion() {
  const reply = await fetch(`${location.pathname}/question`).catch(() => null);
  const question = reply?.ok ? await reply.json() : null;
  if (answered) return;
  if (!question) return finish(reply ? EXPIRED : UNREACHABLE);

  element("origin").textContent = question.origin;
  element("app").textContent = question.app;
  element("agent").textContent = question.agent;
  element("named").hidden = !question.app;
  element("warning").hidden = question.https;
  element("warning").textContent = question.loopback
    ? "This site uses plain HTTP on this computer. Any program that takes its port would get the same access."
    : "This site uses plain HTTP. Anyone on the network could pose as it and get the same access.";
  element("choices").hidden = false;
  // The site gives its name with its first claim, which can come after this page has opened.
  if (!question.app) setTimeout(showQuestion, 500);
}

/** @param {boolean} allow */
async function decide(allow) {
  answered = true;
  finish("");
  const reply = await fetch(`${location.pathname}/decide`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ allow }),
  }).catch(() => null);
  if (reply?.ok) finish(`${allow ? "Allowed" : "Refused"}. You can close this tab.`);
  else finish(reply ? EXPIRED : UNREACHABLE);
}

element("allow").addEventListener("click", () => decide(true));
element("deny").addEventListener("click", () => decide(false));
document.addEventListener("visibilitychange", armAllow);
armAllow();
showQuestion();
