// Keeps the page current by fetching it again and changing only what differs.

const pauseMs = 1000;
const timeoutMs = 10_000;
const inUse = ":is(:hover, :focus-within)";
const search = document.querySelector("#search");
let latestRequest = 0;
let shownQuery = location.search;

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

/**
 * Gives the next page's rows the order of those that are shown, with new ones last.
 * A row that has left the page keeps its place, marked as gone.
 * @param {Element} shown
 * @param {Document} next
 */
function holdOrder(shown, next) {
  const rows = [...shown.children].map((row) => {
    const current = next.getElementById(row.id);
    if (current) return current;
    const gone = next.importNode(row, true);
    gone.className = "gone";
    return gone;
  });
  next.getElementById(shown.id)?.prepend(...rows);
}

/**
 * Reports whether there is selected text that an update would take away.
 * @param {Element} region
 */
function holdsSelection(region) {
  const selection = getSelection();
  return !!selection?.toString().trim() && selection.getRangeAt(0).intersectsNode(region);
}

/**
 * A double-click on blank space selects the nearest word, however far off, which would pause the page.
 * @param {MouseEvent} event
 */
function dropStraySelection({ clientX: x, clientY: y, detail: clicks }) {
  const selection = getSelection();
  if (clicks < 2 || !selection?.rangeCount || document.activeElement === search) return;
  const boxes = [...selection.getRangeAt(0).getClientRects()];
  const under = boxes.some(
    (box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom,
  );
  if (!under) selection.empty();
}

/** @param {Document} next */
function show(next) {
  const table = document.querySelector(`tbody[id]${inUse}`);
  if (table && shownQuery === location.search) holdOrder(table, next);
  const row = table?.querySelector(`tr${inUse}`);
  const top = row?.getBoundingClientRect().top ?? 0;

  const focused = document.activeElement?.id;
  const regions = [...document.querySelectorAll("[data-live]")];
  const held = regions.filter(holdsSelection);
  for (const region of regions) {
    const replacement = next.getElementById(region.id);
    if (replacement && !held.includes(region)) patch(region, replacement);
  }
  document.body.classList.toggle("held", held.length > 0);
  document.title = next.title;
  shownQuery = location.search;
  // Patching may have given its place to another link.
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  // What is above the row may have grown or shrunk.
  if (row?.isConnected) scrollBy(0, row.getBoundingClientRect().top - top);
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
  if (document.querySelector("#live:checked") && !document.hidden) await refresh();
  setTimeout(poll, pauseMs);
}

if (search instanceof HTMLInputElement) {
  search.addEventListener("input", () => {
    const query = new URLSearchParams(location.search);
    query.set("q", search.value);
    query.delete("page");
    history.replaceState(null, "", `?${query}`);
    refresh();
  });
}
addEventListener("click", dropStraySelection);
setTimeout(poll, pauseMs);
