// Polls the server and patches the DOM in place, so that focus, scroll positions and plots persist.
const STATUS_INTERVAL_MS = 2000;
const RESULTS_INTERVAL_MS = 20000; // Results cost more to load, so a running sweep polls them less.
const CLIENT_ATTRIBUTES = ["open", "src"]; // The user or this script sets these.

const results = document.getElementById("results");
const snapshot = { version: null, loadedAtMs: 0 };
const latestRequests = new Map();
let isLoadingPlots = false;

function patchAttributes(element, source) {
  for (const name of element.getAttributeNames()) {
    if (!source.hasAttribute(name) && !CLIENT_ATTRIBUTES.includes(name)) element.removeAttribute(name);
  }
  for (const { name, value } of source.attributes) {
    if (element.getAttribute(name) !== value && !CLIENT_ATTRIBUTES.includes(name)) {
      element.setAttribute(name, value);
    }
  }
}

// Returns the child of `parent` that represents `source`: the one with its ID, or the one at `index`.
function findMatchingChild(parent, source, index) {
  if (source.id) return [...parent.children].find((child) => child.id === source.id);
  const child = parent.childNodes[index];
  return child && !child.id && child.nodeName === source.nodeName ? child : undefined;
}

function patchChildren(parent, sourceParent) {
  const sources = [...sourceParent.childNodes];
  sources.forEach((source, index) => {
    const child = findMatchingChild(parent, source, index) ?? source.cloneNode(true);
    if (child !== parent.childNodes[index]) parent.insertBefore(child, parent.childNodes[index] ?? null);
    if (child.isEqualNode(source)) return;
    if (child.nodeType === Node.ELEMENT_NODE) {
      patchAttributes(child, source);
      patchChildren(child, source);
      if (child.selectedIndex !== source.selectedIndex) child.selectedIndex = source.selectedIndex;
    } else {
      child.nodeValue = source.nodeValue;
    }
  });
  while (parent.childNodes.length > sources.length) parent.lastChild.remove();
}

// Returns the parsed response, or null if a newer request for `path` has superseded it.
async function fetchDocument(path, query) {
  const request = fetch(`${path}?${query}`, { cache: "no-store" });
  latestRequests.set(path, request);
  const response = await request;
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return latestRequests.get(path) === request ? new DOMParser().parseFromString(text, "text/html") : null;
}

async function updateStatus() {
  const page = await fetchDocument(location.pathname, new URLSearchParams(location.search));
  if (!page) return;
  for (const section of document.querySelectorAll("[data-live]")) {
    patchChildren(section, page.getElementById(section.id));
  }
}

async function updateResults(version) {
  const query = new URLSearchParams(location.search);
  query.set("v", version);
  const page = await fetchDocument("results", query);
  if (!page) return;
  if (version !== snapshot.version) Object.assign(snapshot, { version, loadedAtMs: Date.now() });
  patchChildren(results, page.body);
  loadPlots();
}

function findOutdatedPlot() {
  return [...results.querySelectorAll("img")].find((image) => {
    const { top, bottom } = image.getBoundingClientRect();
    const isNearViewport = bottom > -innerHeight && top < 2 * innerHeight;
    return isNearViewport && image.getAttribute("src") !== image.dataset.src;
  });
}

// The server renders one plot at a time, so requesting one at a time leaves no obsolete requests in
// its queue. An image is replaced only after its successor has loaded, so it never goes blank.
async function loadPlots() {
  if (isLoadingPlots) return;
  isLoadingPlots = true;
  for (let image = findOutdatedPlot(); image; image = findOutdatedPlot()) {
    const replacement = image.cloneNode();
    replacement.src = image.dataset.src;
    await replacement.decode().catch(console.error);
    if (replacement.dataset.src === image.dataset.src) image.replaceWith(replacement);
  }
  isLoadingPlots = false;
}

async function poll() {
  let isOnline = false;
  try {
    await updateStatus();
    const { state, version } = document.getElementById("state").dataset;
    const isRecent = results.querySelector("img") && Date.now() - snapshot.loadedAtMs < RESULTS_INTERVAL_MS;
    if (version !== snapshot.version && !(state === "running" && isRecent)) await updateResults(version);
    isOnline = true;
  } finally {
    document.getElementById("offline").hidden = isOnline;
    setTimeout(poll, STATUS_INTERVAL_MS);
  }
}

// Stores `changes` in the URL, so that they survive a reload. An empty value removes its parameter.
function changeQuery(changes, control) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of changes) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", `?${query}`);
  return results.contains(control) ? updateResults(snapshot.version) : updateStatus();
}

document.addEventListener("change", ({ target }) => {
  const value = target.type === "checkbox" && !target.checked ? "" : target.value;
  const resets = (target.dataset.resets ?? "").split(" ").map((name) => [name, ""]);
  changeQuery([...resets, [target.name, value]], target);
});
document.addEventListener("click", (event) => {
  if (!event.target.matches("a[href^='?']")) return;
  event.preventDefault();
  changeQuery(new URLSearchParams(event.target.search), event.target);
});
addEventListener("scroll", loadPlots);
addEventListener("resize", loadPlots);
poll();
