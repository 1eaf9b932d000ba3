// Keeps the page current by fetching it again and changing only what differs.

const pauseMs = 1000;
const timeoutMs = 10_000;
let latestRequest = 0;

/**
 * Makes one node like another, keeping the nodes that they have in common.
 * @param {ChildNode} shown
 * @param {ChildNode} next
 */
function patch(shown, next) {
  if (shown.isEqualNode(next)) return;
  if (!(shown instanceof Element && next instanceof Element) || shown.tagName !== next.tagName) {
    shown.replaceWith(next);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!next.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const had = [...shown.childNodes];
  const wanted = [...next.childNodes];
  for (const [i, child] of wanted.entries()) {
    if (i < had.length) patch(had[i], child);
    else shown.append(child);
  }
  for (const extra of had.slice(wanted.length)) extra.remove();
}

/** @param {Document} next */
function show(next) {
  const focused = document.activeElement?.id;
  for (const shown of document.querySelectorAll("[data-live]")) {
    const replacement = next.getElementById(shown.id);
    if (replacement) patch(shown, replacement);
  }
  document.title = next.title;
  // A row may have moved, and the focus goes with it.
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const request = ++latestRequest;
  const url = location.origin + location.pathname + location.search;
  const text = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) })
    .then((response) => response.text())
    .catch(() => "");
  if (request !== latestRequest) return;
  const next = new DOMParser().parseFromString(text, "text/html");
  const answered = next.querySelector("main[data-live]") !== null; // and not a proxy's error page
  document.body.classList.toggle("offline", !answered);
  if (answered) show(next);
}

async function poll() {
  const paused = document.querySelector("#live:checked") === null;
  const selecting = getSelection()?.type === "Range";
  if (!paused && !selecting && !document.hidden) await refresh();
  setTimeout(poll, pauseMs);
}

const search = document.querySelector("#search");
if (search instanceof HTMLInputElement) {
  search.addEventListener("input", () => {
    const query = new URLSearchParams(location.search);
    query.set("q", search.value);
    query.delete("page");
    history.replaceState(null, "", `?${query}`);
    refresh();
  });
}
setTimeout(poll, pauseMs);
