// Keeps the page up to date by fetching it again and patching what differs. The pages work
// without this script, and it builds no HTML: all text is escaped once, on the server.
"use strict";

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 30000; // Only for the count of stuck instances in the tab's title.
const PATIENCE_MS = 20000;
const REGIONS = ["pages", "main", "footer"];
const FORBIDDEN = "Access was refused: you may need to log in, or to open the console's new address.";

const byId = (id) => document.getElementById(id);
const root = document.documentElement;

// Theme. This runs before the first paint, so that a dark page never flashes white.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function showTheme() {
  root.dataset.theme = localStorage.sagafsmTheme ?? (prefersDark.matches ? "dark" : "light");
  byId("theme")?.setAttribute("aria-pressed", root.dataset.theme === "dark");
}

function switchTheme() {
  const dark = root.dataset.theme !== "dark";
  if (dark === prefersDark.matches) delete localStorage.sagafsmTheme;
  else localStorage.sagafsmTheme = dark ? "dark" : "light";
  showTheme();
}

// Patching. A node that stays is never replaced, so it keeps its focus and its selected text.

const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
const hasFocus = (node) => node.contains(document.activeElement);

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("form, .copy")) return; // What these hold is the user's doing.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Moving a node takes away its focus, its selection and its hold on the scroll position. So only
// a row whose data-group has changed moves; if it has the focus, the others move round it instead.
function patchChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, kindOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(kindOf(node))?.shift();
    if (!kept) return node;
    if (kept.dataset?.group !== node.dataset?.group && !hasFocus(kept)) kept.remove();
    patch(kept, node);
    return kept;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    const isInPlace = node === next || (next instanceof Text && node === next.nextElementSibling);
    if (isInPlace || hasFocus(node)) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

function show(page) {
  const focused = document.activeElement;
  const section = focused.closest("section");
  document.title = page.title;
  for (const id of REGIONS) patch(byId(id), page.getElementById(id));
  if (!focused.isConnected) {
    // Its row has gone. The next Tab should go on from here, and not from the top.
    const near = section?.isConnected ? section : byId("main");
    near.focus({ preventScroll: true });
  }
}

// Refreshing

let timer;
let paused = false;
let busy = false;
let lastRead = new Date();

async function fetchPage() {
  const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(location.href, options).catch(() => {
    throw new Error("The console does not answer.");
  });
  if (response.status === 403) throw new Error(FORBIDDEN);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!REGIONS.every((id) => page.getElementById(id))) {
    throw new Error("Something else answered for the console. Reload: you may need to log in.");
  }
  // While the store is down, what was last seen is worth more than an error page.
  if (response.status >= 500) throw new Error(page.getElementById("message").textContent);
  return page;
}

async function refresh() {
  if (paused || busy) return;
  clearTimeout(timer);
  busy = true;
  const began = performance.now();
  let trouble = "";
  try {
    const page = await fetchPage();
    if (!paused) {
      show(page);
      lastRead = new Date();
    }
  } catch (error) {
    trouble = `Not updated since ${lastRead.toISOString().slice(11, 19)} UTC. ${error.message}`;
  }
  busy = false;
  showState(trouble);
  // A store that is slow to answer is asked less often.
  const rest = Math.min(4 * (performance.now() - began), HIDDEN_REFRESH_MS);
  timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : Math.max(REFRESH_MS, rest));
}

function showState(trouble) {
  const state = paused ? "Paused" : trouble ? "Stale" : "Live";
  byId("pause").textContent = byId("pause").dataset.state = state;
  if (byId("stale").textContent !== trouble) byId("stale").textContent = trouble;
}

function switchPause() {
  paused = !paused;
  showState("");
  refresh();
}

// Keyboard and clipboard

function moveAmongRows(step) {
  const links = [...document.querySelectorAll("tbody th a")];
  const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[here < 0 ? 0 : here + step]?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (event.key === "/") byId("search").focus();
  else if (event.key === "j") moveAmongRows(1);
  else if (event.key === "k") moveAmongRows(-1);
  else return;
  event.preventDefault();
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // A page that came over plain HTTP has no clipboard.
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

showTheme();
prefersDark.addEventListener("change", showTheme);
document.addEventListener("DOMContentLoaded", () => {
  showTheme();
  showState("");
  byId("theme").addEventListener("click", switchTheme);
  byId("pause").addEventListener("click", switchPause);
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  timer = setTimeout(refresh, REFRESH_MS);
});
