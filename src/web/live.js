// Keeps the page current, and sends its forms, without a reload. The page also works without it.

const EVERY_MS = 2000;
const TOAST_MS = 8000;

/** @param {string} id */
const element = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Response} response */
const parse = async response => new DOMParser().parseFromString(await response.text(), "text/html");

/**
 * What tells a node from its siblings.
 * @param {Node} node
 */
const keyOf = node => (node instanceof HTMLElement ? `${node.tagName}#${node.id}${node.dataset.key ?? ""}` : node.nodeName);

/**
 * Makes `shown` like `fresh`, and keeps what the reader has opened, typed and focused.
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown instanceof HTMLTextAreaElement || shown.isEqualNode(fresh)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const unmatched = [...shown.childNodes];
  const wanted = [...fresh.childNodes].map(child => {
    const at = unmatched.findIndex(old => keyOf(old) === keyOf(child));
    if (at < 0) return child;
    const [kept] = unmatched.splice(at, 1);
    update(kept, child);
    return kept;
  });
  for (const gone of unmatched) gone.remove();
  wanted.forEach((child, at) => {
    if (shown.childNodes[at] !== child) shown.insertBefore(child, shown.childNodes[at] ?? null);
  });
}

let refreshes = 0;

async function refresh() {
  const own = ++refreshes;
  const fresh = await fetch(location.pathname).then(parse, () => null);
  // A later answer may have overtaken this one.
  if (own !== refreshes) return;
  const live = fresh?.getElementById("live");
  element("offline").hidden = Boolean(live);
  if (!fresh || !live) return;
  update(element("live"), live);
  document.title = fresh.title;
}

let toastTimer = 0;

/**
 * @param {string} text
 * @param {boolean} hasFailed
 */
function toast(text, hasFailed) {
  clearTimeout(toastTimer);
  Object.assign(element("toast"), { textContent: text, className: hasFailed ? "failed" : "" });
  // A failure stays until it is tapped.
  if (!hasFailed) toastTimer = setTimeout(() => toast("", true), TOAST_MS);
}

/** @param {HTMLFormElement} form */
async function send(form) {
  form.setAttribute("aria-busy", "true");
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  try {
    const response = await fetch(form.action, { method: "POST", body });
    const message = (await parse(response)).getElementById("message");
    if (response.ok) {
      form.reset();
      form.closest("details")?.removeAttribute("open");
    }
    await refresh();
    toast(message?.textContent ?? response.statusText, !response.ok);
  } catch {
    toast("Relay did not answer. It is safe to try again.", true);
  }
  form.removeAttribute("aria-busy");
}

document.addEventListener("submit", event => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement && !event.target.hasAttribute("aria-busy")) send(event.target);
});

document.addEventListener("keydown", event => {
  const close = document.querySelector("figure:target .close");
  if (event.key === "Escape" && close instanceof HTMLElement) close.click();
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
});

element("toast").addEventListener("click", () => toast("", true));

async function keepCurrent() {
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(keepCurrent, EVERY_MS);
}
setTimeout(keepCurrent, EVERY_MS);
