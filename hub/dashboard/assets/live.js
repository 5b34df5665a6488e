// Keeps a page current, and its filters in the URL. Every page also works without this.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// The cookie has the token now, and the address may be copied.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// morph makes a node like another with the fewest changes, so that focus, selection,
// scrolling and what is being typed survive.
function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = wanted.nodeValue);
  for (const { name } of [...node.attributes]) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const chosen = node.nodeName === "SELECT" ? node.value : null;
  const have = [...node.childNodes], want = [...wanted.childNodes];
  want.forEach((child, i) => (i < have.length ? morph(have[i], child) : node.append(child)));
  have.slice(want.length).forEach((child) => child.remove());
  if (chosen !== null && [...node.options].some((option) => option.value === chosen)) node.value = chosen;
}

let revision = "", timer, latest = 0;

function report(state, words) {
  const link = document.getElementById("link");
  link.className = state;
  if (link.textContent !== words) link.textContent = words;
}

function reportContact(main) {
  if (!("live" in main.dataset)) report("", "");
  else if ("stale" in main.dataset) report("lost", "Out of date");
  else report("live", "Live");
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const own = ++latest, began = performance.now(), main = document.querySelector("main");
  try {
    const response = await fetch(location.href, { headers: { "If-None-Match": revision }, cache: "no-store", signal: AbortSignal.timeout(15000) });
    const text = await response.text();
    if (own !== latest) return;
    if (response.status >= 500) throw new Error(response.statusText);
    if (response.status !== 304) {
      const page = new DOMParser().parseFromString(text, "text/html");
      morph(main, page.querySelector("main"));
      document.title = page.title;
      revision = response.headers.get("ETag") ?? "";
    }
    reportContact(main);
    if (response.status === 401) return;
  } catch {
    if (own !== latest) return;
    report("lost", "Disconnected: not live");
  }
  // A slow answer earns the server a longer rest.
  timer = setTimeout(refresh, Math.min(Math.max(1000, 4 * (performance.now() - began)), 10000));
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== "")).toString();
  history.replaceState(null, "", location.pathname + (query && "?" + query) + "#clusters");
  revision = "";
  clearTimeout(timer);
  latest++;
  timer = setTimeout(refresh, 150);
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
  });
  const main = document.querySelector("main");
  if (!("live" in main.dataset)) return;
  reportContact(main);
  timer = setTimeout(refresh, 1000);
  document.addEventListener("visibilitychange", refresh);
  for (const type of ["input", "submit"]) {
    main.addEventListener(type, (event) => {
      const form = event.target.closest("form[data-filter]");
      if (!form) return;
      event.preventDefault();
      filter(form);
    });
  }
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || !search || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select")) return;
    event.preventDefault();
    search.focus();
  });
});
