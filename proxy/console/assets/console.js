// Keeps an open page up to date by fetching it again, and lets the arrow keys walk the grid.
// Every page and form works without it.
"use strict";

const refreshEvery = 2000;
const patience = 10000;

const content = document.getElementById("content");
const pulse = document.getElementById("pulse");
const lost = document.getElementById("lost");
let isPaused = false;
let updatedAt = new Date();

// morph changes only what differs, so that focus, scrolling and what was typed stay.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.isEqualNode(fresh)) {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    morphChildren(old, fresh);
  }
}

// A child with an id is matched by that, so that it stays while its neighbours come and go.
function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) {
    if (child.id && !ids.has(child.id)) child.remove();
  }
  const kept = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const node of wanted) {
    const match = node.id ? kept.get(node.id) : next && !next.id && next;
    if (!match) {
      old.insertBefore(node, next);
      continue;
    }
    if (node.id) {
      while (next && next !== match && !next.id) next = removeAndGoOn(next);
    }
    if (match === next) {
      next = next.nextSibling;
    } else {
      old.insertBefore(match, next);
    }
    morph(match, node);
  }
  while (next) next = removeAndGoOn(next);
}

function removeAndGoOn(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function show(state, trouble) {
  pulse.textContent = pulse.dataset.state = state;
  const since = updatedAt.toISOString().slice(11, 19);
  const message = trouble ? `${trouble} This page is as it was at ${since} UTC. Trying again…` : "";
  if (lost.textContent !== message) lost.textContent = message;
  lost.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
}

function fetchPage(address) {
  return fetch(address, { headers: { "Clickrunner-Live": "1" }, signal: AbortSignal.timeout(patience) });
}

async function refresh() {
  const response = await fetchPage(location.href);
  if (response.status === 401) {
    location.reload(); // which leads to the login, and back here
    return;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("content");
  if (isPaused) return;
  if (!fresh) {
    show("Offline", `The server answered with status ${response.status}.`);
    return;
  }
  // Whoever is selecting text wants it to hold still.
  if (getSelection().type === "Range" && content.contains(getSelection().anchorNode) && !isTyping()) {
    show("Paused");
    return;
  }
  morphChildren(content, fresh);
  document.title = page.title;
  updatedAt = new Date();
  show("Live");
}

function isTyping() {
  return document.activeElement.matches("input, select");
}

async function keepFresh() {
  pulse.hidden = false;
  show("Live");
  pulse.addEventListener("click", () => {
    isPaused = !isPaused;
    show(isPaused ? "Paused" : "Live");
  });
  let wake = () => {};
  document.addEventListener("visibilitychange", () => wake());
  for (;;) {
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, refreshEvery);
    });
    if (isPaused || document.hidden) continue;
    await refresh().catch(() => show("Offline", "The connection to clickrunner is lost."));
  }
}

// A band of the grid is one stop for Tab. The arrow keys move among its cells, and on to the next band.
function walkGrid(event) {
  const band = event.target.closest(".cells");
  if (!band) return;
  const perLine = getComputedStyle(band).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perLine, ArrowDown: perLine }[event.key];
  if (!step) return;
  event.preventDefault();
  const cells = [...document.querySelectorAll(".cells > *")];
  let at = cells.indexOf(event.target) + step;
  while (cells[at] && !cells[at].href) at += Math.sign(step);
  cells[at]?.focus();
}

// The title of a cell is shown to a pointer only.
function describeCell(event) {
  const caption = document.getElementById("cell");
  caption.hidden = !event.target.matches(".cells a:focus-visible");
  caption.textContent = event.target.title;
}

function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || isTyping()) return;
  event.preventDefault();
  search.focus();
}

// A link from another site comes without the cookie, and so leads to the login although there is a session.
async function skipLogin(form) {
  const response = await fetchPage("/");
  if (response.ok) location.replace(form.elements.next.value);
}

document.addEventListener("keydown", walkGrid);
document.addEventListener("keydown", focusSearch);
document.addEventListener("focusin", describeCell);
if ("live" in document.body.dataset) keepFresh();
const loginForm = document.getElementById("login");
if (loginForm && new URL(document.referrer || "about:blank").origin !== location.origin) {
  skipLogin(loginForm).catch(() => {});
}
