// Keeps a page current. It fetches the page again, and morphs each element with an id and data-live into its new self,
// so that focus, selection and scrolling stay. It polls while one of them says data-live="on". The inside of an element
// with data-kept belongs to a script.

const PAUSE = 2000;
const USERS_OWN = ["open"];
let latest = 0;

export async function refresh() {
  const [turn, url] = [++latest, location.href];
  const response = await fetch(url).catch(() => null);
  const text = await response?.text().catch(() => null);
  const isAway = !text || response.status >= 500;
  document.getElementById("offline").hidden = !isAway;
  if (isAway || turn !== latest) return;
  if (response.redirected || response.status === 404) return document.body.dataset.leaving || location.reload();
  const fresh = new DOMParser().parseFromString(text, "text/html");
  document.dispatchEvent(new CustomEvent("fetched", { detail: fresh }));
  document.title = fresh.title;
  for (const region of document.querySelectorAll("[data-live]:not([data-live] *)")) {
    const next = fresh.getElementById(region.id);
    if (next) morph(region, next);
  }
  document.dispatchEvent(new Event("refreshed"));
}

/** Waits that long, and then until the tab is seen. */
export async function rest(pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

function morph(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = next.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    if (USERS_OWN.includes(name) || old.getAttribute(name) === next.getAttribute(name)) continue;
    if (next.hasAttribute(name)) old.setAttribute(name, next.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (!old.hasAttribute("data-kept")) morphChildren(old, [...next.childNodes]);
}

function morphChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const nodes = wanted.map((node) => {
    const twin = unused.get(keyOf(node))?.shift();
    if (twin) morph(twin, node);
    return twin ?? node;
  });
  const focused = document.activeElement;
  const position = [...parent.children].indexOf(focused);
  [...unused.values()].flat().forEach((node) => node.remove());
  let place = parent.firstChild;
  for (const node of nodes) {
    // Moving an element would reset its scrolling, so the text before it moves instead.
    const isOldElement = node.parentNode === parent && node.nodeType === Node.ELEMENT_NODE;
    while (isOldElement && place.nodeType !== Node.ELEMENT_NODE) place = place.nextSibling;
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
  const heir = focused.isConnected ? focused : parent.children[position];
  if (focused !== document.activeElement) heir?.focus({ preventScroll: true });
}

// A button that now does something else is another button.
const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.dataset?.call ?? ""}`;

/** A slow page is fetched less often. One that has stopped changing still owes a refresh that the server missed. */
async function poll() {
  for (let took = 0; ; ) {
    await rest(Math.max(PAUSE, took * 4));
    const began = performance.now();
    if (document.querySelector("[data-live=on], #offline:not([hidden])")) await refresh();
    took = performance.now() - began;
  }
}

poll();
